import "@xyflow/react/base.css";
import "./styles/theme.css";
import "./styles/parts.css";
import "./styles/frame.css";
import "./styles/canvas.css";
import "./styles/running.css";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { listenToKeyboard } from "./keyboard";
import { Failure } from "./parts/Failure";
import { goTo } from "./state/editing";
import { keepFollowing } from "./state/following";
import { openRun } from "./state/runs";
import { update } from "./state/store";
import { keepUnsavedWork } from "./state/unsaved";
import { keepValidating } from "./state/validation";
import { keepRefreshing, load, loadNodeTypes } from "./state/workflow";

async function open(): Promise<void> {
  const [types] = await Promise.all([loadNodeTypes(), load()]);
  update({ types });
  keepUnsavedWork();
  const query = new URLSearchParams(location.search);
  const [run, node] = [query.get("run"), query.get("node")];
  if (run) await openRun(run, "runs");
  if (node) goTo(node);
  keepValidating();
  keepFollowing();
  keepRefreshing();
  listenToKeyboard();
}

const root = createRoot(document.getElementById("designer") as HTMLElement);
open().then(
  () => root.render(<App />),
  (error) => root.render(<Failure error={error} />),
);
