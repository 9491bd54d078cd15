// Moving about: showing a step, playing the steps in turn, and opening and closing folds.

const PLAY_MILLISECONDS = 1600;
let current = 0; // the number of the step that is shown
let playing = null;

const isBackward = () => current >= loss.stepIn.backward;

function showPanel(...content) {
  byId("panel").replaceChildren(make("div", content));
  fillFigures(byId("panel"));
  byId("panel").scrollTop = 0;
}

function show(wanted) {
  const last = steps.length - 1;
  current = clamp(wanted, 0, last);
  const step = steps[current];
  const born = births.filter(({ node, phase }) => step.node && node.stepIn[phase] === current);
  document.body.classList.toggle("backward", isBackward());
  const isFold = step.throughFold || step.panel === foldForwardPanel; // which hides the op's line
  const notes = born.map((birth) => [alarm(birth), isFold && sourceLine(birth.op)]);
  showPanel(breadcrumbs(step), step.panel(step).toSpliced(1, 0, notes));
  byId("search").value = "";
  byId("slider").value = current;
  byId("counter").textContent = `${current} / ${last}`;
  byId("previous").ariaDisabled = current === 0;
  byId("next").ariaDisabled = current === last;
  showGraph(step);
  writeAddressSoon();
  if (current === last) play(false);
}

function play(on) {
  clearInterval(playing);
  if (on) show((current + 1) % steps.length);
  playing =
    on && current < steps.length - 1
      ? setInterval(() => show(current + 1), PLAY_MILLISECONDS)
      : null;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function go(wanted) {
  play(false);
  show(wanted);
}

/** A click stays in the present pass if it can. A later one goes to the box's other step. */
function goToBox({ node, backwardStep = node.stepIn.backward }, event) {
  if (event.detail > 1) return; // a double click is one choice
  const choices = node.kind === "parameter" ? [backwardStep] : [node.stepIn.forward, backwardStep];
  if (isBackward()) choices.reverse();
  jump(() => go(choices.find((step) => step && step !== current) ?? current));
}

/** Work out the boxes, the steps and the layout anew, since a fold was opened or closed. */
function refold() {
  findBoxes();
  findSteps();
  layOut();
  byId("slider").max = steps.length - 1;
  byId("timeline").style.setProperty(
    "--forward-part",
    `${(100 * (loss.stepIn.backward - 0.5)) / (steps.length - 1)}%`,
  );
}

/** Open a fold and all around it. A long loop shows one turn at a time. */
function openFold(fold) {
  if (fold.parent?.isLongLoop) for (const turn of fold.parent.turns) openFolds.delete(turn);
  openFolds.add(fold);
  if (fold.parent) openFold(fold.parent);
}

/** Open as much as it takes for a value or a gradient to have a step of its own, and go there. */
function reveal(node, phase) {
  if (!hasOwnStep(node, phase)) {
    openFold(opBehind(node, phase).fold);
    refold();
  }
  go(node.stepIn[phase]);
}

/** Open or close a fold, and go to the first step that comes to its ops in the present pass. */
function showFold(fold, { open }) {
  const [backward, hadFocus] = [isBackward(), view.contains(document.activeElement)];
  const ops = nodes.filter((node) => foldsAround(node).includes(fold));
  jump(() => {
    openFold(fold);
    if (!open) openFolds.delete(fold);
    refold();
    const { box } = ops.at(-1);
    const returned = box.inputs.filter(hasGradient).map((node) => node.stepIn.backward);
    go(
      backward && returned.length
        ? (box.backwardStep ?? Math.min(...returned))
        : ops[0].stepIn.forward,
    );
  });
  if (hadFocus) steps[current].box.element.focus();
}

/** A box of turns opens at the one that the present pass comes to first. */
function openBox(box) {
  const fold = box.folds.at(isBackward() ? -1 : 0);
  showFold(fold.isLongLoop ? fold.turns[fold.shownTurn] : fold, { open: true });
}
