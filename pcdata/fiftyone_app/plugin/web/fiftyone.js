// The plugin's two React components, which tie it to the App's own state.
import { useEvent, useFilters, useKeptFilters, useKeptPlace, useViewKey } from "./place.js";
import { Queue } from "./queue.js";
import { Review } from "./review.js";

const { createElement, useEffect, useRef } = window.React;
const { useRecoilState, useRecoilValue, useRecoilValueLoadable, useSetRecoilState } = window.recoil;
const { executeOperator } = window.__foo__;
const fos = window.__fos__;

const FORM = "[data-cy=operators-prompt-modal]";
const RECOUNT_AFTER_MS = { closing: 300, reviewing: 5000 };

/** The documents of the sample that was open when Review was asked for. @type {string[]} */
let opened = [];

/** The Review panel, on the selection, or else the view, or else all that needs review. */
export function ReviewPanel() {
  const root = useRef(null);
  const isCovered = useRecoilValue(fos.isModalActive);
  const name = useRecoilValue(fos.viewName);
  const view = useRecoilValue(fos.view);
  const filters = useFilters();
  const extended = useRecoilValue(fos.extendedStages);
  const selected = [...useRecoilValue(fos.selectedSamples).keys()];
  const dataset_name = useRecoilValue(fos.datasetName);
  const group_slice = useRecoilValue(fos.groupSlice);

  const isFiltered = Object.values({ ...filters, ...extended }).some(Boolean);
  const isNarrowed = isFiltered || (view.length > 0 && name !== "captures");
  const context = {
    dataset_name,
    selected,
    ...(isNarrowed && { view, filters, extended, group_slice }),
  };
  const shown = `${name ?? "this view"}${isFiltered ? ", filtered" : ""}`;
  const title = selected.length ? "your selection" : isNarrowed ? shown : "needs review";
  const key = JSON.stringify([useViewKey(), selected, filters, extended]);

  useEffect(() => {
    if (isCovered) return;
    const review = new Review(root.current, new Queue(context, key, opened), title);
    opened = [];
    return () => review.close();
  }, [key, isCovered]);
  return createElement("div", { className: "pcdata-review", ref: root });
}

/** Always on the page, unseen. It keeps the grid and the sample viewer true to the decisions. */
export function Companion() {
  const [modal, setModal] = useRecoilState(fos.modalSelector);
  useChanges(modal, setModal);
  useKeptFilters();
  useKeptPlace();
  useEvent("pcdata:open_review", () => {
    opened = modal?.id ? [modal.id] : [];
    setModal(null);
    executeOperator("open_panel", { name: "pcdata_review", isActive: true });
  });
  // A form is about the sample that it was opened on, so the viewer's arrow keys wait.
  useEvent("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (/^Arrow(Left|Right)$/.test(event.key) && document.querySelector(FORM))
      event.stopPropagation();
  });
  const count = useRecoilValueLoadable(fos.count({ path: "", extended: true, modal: false }));
  const isEmpty = count.state === "hasValue" && count.contents === 0;
  useEffect(() => void document.body.classList.toggle("pcdata-empty", isEmpty), [isEmpty]);
  return modal && !modal.id ? createElement(Reopened) : null;
}

/** After a reload the App knows the open group but not its sample, and so shows no buttons. */
function Reopened() {
  const setModal = useSetRecoilState(fos.modalSelector);
  const sample = useRecoilValueLoadable(fos.modalSample).valueMaybe()?.sample;
  useEffect(() => {
    if (sample) setModal({ id: sample._id, groupId: sample.group._id });
  }, [sample]);
  return null;
}

/**
 * Hand the App the samples that changed, as it never fetches one again once it has been opened.
 * The grid is counted again only when no sample is open, since the viewer's arrows follow it.
 * @param {{id?: string} | null} modal The sample that is open.
 * @param {(modal: object | null) => void} setModal
 */
function useChanges(modal, setModal) {
  const isOpen = Boolean(modal);
  const updateSamples = fos.useUpdateSamples();
  const recount = useRef({ isDue: false, timer: 0 }).current;
  const recountIn = (/** @type {number} */ ms) => {
    clearTimeout(recount.timer);
    if (isOpen || !recount.isDue) return;
    recount.timer = setTimeout(() => {
      recount.isDue = false;
      executeOperator("reload_samples");
    }, ms);
  };
  useEffect(() => recountIn(RECOUNT_AFTER_MS.closing), [isOpen]);
  useEvent("pcdata:show_changes", (/** @type {CustomEvent} */ { detail }) => {
    /** @type {{_id: string, filepath: string}[]} */
    const documents = detail.documents;
    updateSamples(documents.map((each) => [each._id, each]));
    fos.getCurrentEnvironment().commitUpdate((/** @type {any} */ store) => {
      for (const { _id, filepath } of documents) {
        store.get(`${_id}-modal`)?.getLinkedRecords("urls")?.[0]?.setValue(filepath, "url");
      }
    });
    recount.isDue = true;
    if (documents.some(({ _id }) => _id === modal?.id)) {
      setModal(null); // the viewer loads its pictures and its strip of slices only as it opens
      setTimeout(() => setModal(modal));
    }
    recountIn(document.querySelector(".pcdata-review") ? RECOUNT_AFTER_MS.reviewing : 0);
  });
}
