// Asking pcdata's server for answers and pictures.

const NO_ANSWER =
  "pcdata does not answer. Start `pcdata view` again, and open the address that it prints.";

/**
 * Call the `review_request` operator. The App's own way there takes several renderings.
 * @param {object} context The dataset's name, and any view and selection, as operators take them.
 * @param {string} question
 * @param {object} params
 */
export async function ask(context, question, params) {
  const operator_uri = "@pcdata/curation/review_request";
  const body = JSON.stringify({ ...context, operator_uri, params: { ...params, ask: question } });
  const { result, error_message } = await fetch("/operators/execute", { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error_message: NO_ANSWER }));
  if (!result || result.refusal) throw new Error(result?.refusal ?? error_message);
  return result.answer;
}

/**
 * Load one of the dataset's pictures.
 * @param {string} path
 * @param {string} version Changes when the file does, as a page never loads an address twice.
 */
export async function loadImage(path, version = "") {
  const image = new Image();
  image.src = `/media?${new URLSearchParams({ filepath: path, version })}`;
  image.alt = "This picture is missing. Run `pcdata build`.";
  await image.decode().then(
    () => (image.alt = ""),
    () => {},
  );
  return image;
}
