import { useEffect } from "react";
import { Canvas } from "./canvas/Canvas";
import { focusFirstNode } from "./canvas/view";
import { Banners, Toast } from "./panels/Banners";
import { ContextMenu } from "./panels/ContextMenu";
import { Dialogs } from "./panels/Dialogs";
import { Drawer } from "./panels/Drawer";
import { Inspector } from "./panels/Inspector";
import { Palette } from "./panels/Palette";
import { TopBar } from "./panels/TopBar";
import { Guarded } from "./parts/Failure";
import { RunList } from "./running/RunList";
import { isDirty, isEditable, useDesigner } from "./state/store";

export function App() {
  const editable = useDesigner(isEditable);
  const tab = useDesigner((s) => s.tab);
  const title = useDesigner((s) => `${isDirty(s) ? "• " : ""}${s.draft.name} | Designer | NodePilot`);
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <div className="np-app">
      <button type="button" className="btn np-skip" onClick={focusFirstNode}>
        Skip to the canvas
      </button>
      <TopBar />
      <Banners />
      <main>
        {editable && <Palette />}
        {tab === "runs" && <RunList />}
        <div className="np-middle">
          <Guarded>
            <Canvas />
          </Guarded>
          <Drawer />
          <Toast />
        </div>
        <Inspector />
      </main>
      <Dialogs />
      <ContextMenu />
    </div>
  );
}
