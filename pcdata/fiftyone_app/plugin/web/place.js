// Keeping the sidebar's filters and the place in the grid. The App drops both whenever it loads its
// page again, as it does at every change of slice or panel.
import { ask } from "./server.js";

const { useEffect } = window.React;
const { useRecoilCallback, useRecoilTransactionObserver_UNSTABLE, useRecoilValue } = window.recoil;
const { executeOperator } = window.__foo__;
const fos = window.__fos__;

const STORAGE = "pcdata-filters";
/** Where the App holds the grid's top tile. It has no operator for this, and does not export them. */
const GRID_ATOMS = ["gridAt", "gridPage", "gridOffset"].map((key) => ({ key }));

/** Name the dataset and view on show. A saved view is the same after its stages were sent again. */
export function useViewKey() {
  const [dataset, name, stages] = [fos.datasetName, fos.viewName, fos.view].map(useRecoilValue);
  return JSON.stringify([dataset, name ?? stages]);
}

/** The sidebar's filters, counting those that the App has just dropped and is about to get back. */
export function useFilters() {
  const [view, page] = [useViewKey(), useRecoilValue(fos.dataset)?.id];
  const filters = useRecoilValue(fos.filters);
  const kept = JSON.parse(sessionStorage.getItem(STORAGE) ?? "{}");
  const areDropped = kept.view === view && kept.page !== page && !Object.keys(filters).length;
  return areDropped ? kept.filters : filters;
}

/** Give the App back its filters, after a reload too. */
export function useKeptFilters() {
  const [view, page] = [useViewKey(), useRecoilValue(fos.dataset)?.id];
  const [wanted, filters] = [useFilters(), useRecoilValue(fos.filters)];
  useEffect(() => {
    if (Object.keys(wanted).length > Object.keys(filters).length)
      executeOperator("set_filters", wanted);
    else sessionStorage.setItem(STORAGE, JSON.stringify({ view, page, filters }));
  }, [view, page, filters]);
}

/** The App may drop the place again while the grid is on its way there. */
const MOST_TRIES = 4;
const grid = { isSettled: false, mounts: 0, tries: 0, list: "", slice: "", place: [null, 0, 0] };

/** Take a grid that starts anew to the sample that was at the top, on whichever slice. */
export function useKeptPlace() {
  const list = JSON.stringify([useViewKey(), useFilters(), useRecoilValue(fos.gridSortBy)]);
  const [dataset_name, slice] = [fos.datasetName, fos.groupSlice].map(useRecoilValue);
  const placeIn = (/** @type {any} */ snapshot) =>
    GRID_ATOMS.map((atom) => snapshot.getLoadable(atom).getValue());

  useRecoilTransactionObserver_UNSTABLE((/** @type {any} */ { snapshot }) => {
    const place = grid.isSettled && placeIn(snapshot);
    if (place && place[0]) grid.place = place;
  });

  const onMount = useRecoilCallback((/** @type {any} */ { snapshot, set }) => async () => {
    const [place, [at, ...within], mount] = [placeIn(snapshot), grid.place, ++grid.mounts];
    grid.isSettled = false;
    if (at && grid.list === list && grid.tries < MOST_TRIES) {
      const wanted =
        slice === grid.slice ? at : await ask({ dataset_name }, "on_slice", { at, slice });
      if (mount !== grid.mounts) return; // a later grid has taken this one's place
      if (wanted && wanted !== place[0]) {
        grid.tries += 1;
        [wanted, ...within].forEach((value, n) => set(GRID_ATOMS[n], value));
        return executeOperator("reload_samples");
      }
    }
    Object.assign(grid, { isSettled: true, tries: 0, list, slice, place });
  });
  useEvent("grid-mount", onMount);
  useEvent("grid-unmount", () => (grid.isSettled = false));
}

/**
 * @param {string} name
 * @param {(event: any) => void} listener
 */
export function useEvent(name, listener) {
  useEffect(() => {
    addEventListener(name, listener, true);
    return () => removeEventListener(name, listener, true);
  });
}
