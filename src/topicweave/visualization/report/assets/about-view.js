// The about view: the convergence curve, and the provenance tables that page.html renders into a template.

function createConvergenceCard() {
  const sweeps = range(data.objective.length).map((index) => index + 1);
  const series = [{ values: data.objective, colour: getTopicColour(0) }];
  return createCard(
    "Convergence",
    createLineChart({ title: "The objective after each sweep", xs: sweeps, series }),
    createHint(
      "The line is the objective after each sweep over the corpus, in nats per word. It flattens as the fit converges.",
    ),
  );
}

function createAboutView() {
  const tables = createElement("div.provenance", document.getElementById("provenance").content);
  return {
    element: createElement(
      "div.stack",
      createSampleNote(),
      data.objective.length > 0 && createConvergenceCard(),
      tables,
    ),
    update() {},
  };
}

views.set("about", { label: "About", create: createAboutView });
