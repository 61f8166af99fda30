// The only code that touches FiftyOne's own state: its grid, its ticks and its enlarged photo.

import { withdrawQuestion } from "./notice.js";
import { grid, look, markTold, state, update } from "./page.js";

const fos = __fos__;
const editedHere = new Set(); // A change to one of these under this curator's name is no news.
const heldBack = new Map();

export function useGrid() {
  const ticked = recoil.useRecoilValue(fos.selectedSamples);
  const enlarged = recoil.useRecoilValue(fos.nullableModalSampleId);
  const stages = recoil.useRecoilValue(fos.view);
  const filters = recoil.useRecoilValue(fos.filters);
  const extended_stages = recoil.useRecoilValue(fos.extendedStages);
  const isEditing = fos.useModalMode() === fos.ModalMode.ANNOTATE;
  const setTicked = fos.useSetSelected();
  const updateSamples = fos.useUpdateSamples();
  const setRefresher = recoil.useSetRecoilState(fos.refresher);
  const edited = isEditing ? enlarged : null;

  grid.setView = fos.useSetView();
  grid.untick = () => setTicked(new Map());
  grid.reload = () => edited || setRefresher((turn) => turn + 1);
  grid.showSamples = ({ samples, now }) => {
    const isOwn = (sample) => editedHere.has(sample._id) && sample.decision?.endsWith(`(${state.news.who})`);
    markTold(samples.filter(isOwn).map((sample) => sample._id), now);
    samples.forEach((sample) => heldBack.set(sample._id, sample));
    if (edited || !heldBack.size) return; // A change under the editor would upset it.
    updateSamples([...heldBack]);
    // Reloading keeps the grid's place, but flickers. So others' work elsewhere does not cause it.
    const listed = JSON.stringify(stages);
    if (state.isBusy || [...heldBack.values()].some((one) => isOwn(one) || listed.includes(one._id))) {
      grid.reload();
    }
    heldBack.clear();
  };
  React.useEffect(() => {
    if (!edited) return;
    editedHere.add(edited);
    return () => {
      update({ isBusy: true }); // Until Undo names the last edit.
      look(true).then(() => update({ isBusy: false }));
    };
  }, [edited]);

  // A tick that is filtered out of sight must not count.
  const shown = JSON.stringify({ stages, filters, extended_stages });
  React.useEffect(grid.untick, [shown]);

  // Its answers would act on the photos from before.
  React.useEffect(withdrawQuestion, [[...ticked.keys()].join(), enlarged]);

  return { ticked: [...ticked.keys()], enlarged, shown };
}

export async function showEmbeddings() {
  await __foo__.executeOperator("reload_dataset");
  await __foo__.executeOperator("open_panel", { name: "Embeddings", isActive: true, layout: "vertical" });
}
