// FiftyOne loads this as a plain script. The panel itself is made of modules, with no build step.
{
  const beside = (name) => new URL(name, document.currentScript.src).href;
  const style = Object.assign(document.createElement("link"), { rel: "stylesheet", href: beside("review.css") });
  document.head.append(style);

  localStorage.setItem("fiftyone-enterprise-tooltip-seen", "true"); // It would cover the panel.

  const loading = import(beside("panel.js"));
  const Panel = React.lazy(() => loading);
  __fop__.registerComponent({
    name: "review",
    label: "Review",
    type: __fop__.PluginComponentType.Panel,
    component: () => React.createElement(React.Suspense, null, React.createElement(Panel)),
  });
}
