// The App never fetches a sample again once it has been opened, so a decision hands it the new one.
(() => {
  const { Operator, OperatorConfig, registerOperator } = window.__foo__;
  const { getCurrentEnvironment, useUpdateSamples } = window.__fos__;

  class RefreshSamples extends Operator {
    get config() {
      return new OperatorConfig({ name: "refresh_samples", label: "Refresh", unlisted: true });
    }

    useHooks() {
      return { updateSamples: useUpdateSamples() };
    }

    async execute({ hooks, params: { samples } }) {
      hooks.updateSamples(samples.map((sample) => [sample._id, sample]));
      getCurrentEnvironment().commitUpdate((store) => {
        for (const { _id, filepath } of samples) {
          store.get(`${_id}-modal`)?.getLinkedRecords("urls")?.[0]?.setValue(filepath, "url");
        }
      });
    }
  }

  registerOperator(RefreshSamples, "@pcdata/curation");
})();
