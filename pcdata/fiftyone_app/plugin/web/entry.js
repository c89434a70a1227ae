// Where FiftyOne enters the plugin in the browser. It loads a plain script, and looks for what that
// has registered at once. So this registers the names, and the modules behind them follow.
(() => {
  const { Operator, OperatorConfig, registerOperator, types } = window.__foo__;
  const { PluginComponentType, registerComponent } = window.__fop__;
  const { createElement, lazy, Suspense } = window.React;

  /** @param {"ReviewPanel" | "Companion"} name */
  function component(name) {
    const Loaded = lazy(async () => ({ default: (await import("./fiftyone.js"))[name] }));
    return () => createElement(Suspense, { fallback: null }, createElement(Loaded));
  }

  /**
   * Register an operator that hands its parameters to the Companion.
   * @param {string} name
   * @param {(ctx: any) => unknown} placement
   */
  function register(name, placement) {
    class Announcing extends Operator {
      get config() {
        return new OperatorConfig({ name, label: "Review", unlisted: true });
      }
      /** @param {any} ctx */
      async resolvePlacement(ctx) {
        return placement(ctx);
      }
      /** @param {any} ctx */
      async execute(ctx) {
        dispatchEvent(new CustomEvent(`pcdata:${name}`, { detail: ctx.params }));
      }
    }
    registerOperator(Announcing, "@pcdata/curation");
  }

  const { Button, ComponentView, Placement, Places } = types;
  const activator = (/** @type {any} */ ctx) => Boolean(ctx.dataset?.info?.pcdata);
  const panel = { name: "pcdata_review", label: "Review", component: component("ReviewPanel") };
  registerComponent({ ...panel, type: PluginComponentType.Panel, activator });
  const companion = { name: "pcdata_companion", component: component("Companion") };
  registerComponent({ ...companion, type: PluginComponentType.Component, activator: () => true });
  register(
    "show_changes",
    () => new Placement(Places.HEADER_ACTIONS, new ComponentView(companion.name)),
  );
  register("open_review", (ctx) => {
    const place = ctx.currentSample ? Places.SAMPLES_VIEWER_ACTIONS : Places.SAMPLES_GRID_ACTIONS;
    return new Placement(place, new Button({ label: "Review", prompt: false }));
  });

  const href = new URL("review.css", /** @type {HTMLScriptElement} */ (document.currentScript).src);
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
  localStorage.setItem("fiftyone-enterprise-tooltip-seen", "true"); // it would cover the panel
})();
