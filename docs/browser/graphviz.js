import { instance } from "@viz-js/viz";

/** Give Python the function that stand_ins/pygraphviz.py calls. */
export async function addGraphviz(pyodide) {
  const viz = await instance();
  const lay_out = (graph, engine) => viz.renderString(JSON.parse(graph), { format: "json0", engine });
  pyodide.registerJsModule("graphviz_js", { lay_out });
}
