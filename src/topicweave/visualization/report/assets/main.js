// The entry point: it creates the tabs, and renders the current view after each navigation.

for (const [name, view] of views) if (view.isUnavailable) views.delete(name);
const viewNames = [...views.keys()];
const tabs = viewNames.map((view) => createLink("a", { view }, views.get(view).label));
const viewInstances = new Map();
setChildren(document.querySelector("nav"), tabs);

function renderCurrentView() {
  if (!viewInstances.has(state.view)) {
    const instance = views.get(state.view).create();
    Object.assign(instance.element, { id: state.view, hidden: true });
    document.querySelector("main").append(instance.element);
    viewInstances.set(state.view, instance);
  }
  const current = viewInstances.get(state.view);
  if (current.element.hidden) scrollTo(0, 0);
  for (const instance of viewInstances.values()) instance.element.hidden = instance !== current;
  markCurrent(tabs, viewNames.indexOf(state.view));
  current.update();
}

function restoreStateFromHash() {
  Object.assign(state, parseHash());
  renderCurrentView();
}

addEventListener("statechange", renderCurrentView);
addEventListener("popstate", restoreStateFromHash);
restoreStateFromHash();
