import { Bug, ChevronDown, Drama, Ellipsis, Pencil, Play } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import { commands, keyOf } from "../commands";
import type { Point } from "../model/graph";
import { Button, IconButton } from "../parts/buttons";
import { Menu } from "../parts/Menu";
import { askToRun, openTab } from "../state/runs";
import { page, WORKFLOW_LIST, workflowPage } from "../state/server";
import { type Dialog, holdsLock, isDirty, state, update, useDesigner } from "../state/store";
import { downloadDraft } from "../state/unsaved";
import { disable, enable, lock, save, unlock } from "../state/workflow";

const open = (dialog: Dialog) => () => update({ dialog });

/** The admin's own switch reads the same setting. */
function switchTheme(): void {
  const { dataset } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (dataset.theme === "auto" ? usual : dataset.theme) === "dark" ? "light" : "dark";
  dataset.theme = other === usual ? "auto" : other;
  localStorage.setItem("theme", dataset.theme);
}

/** A rehearsal plays the latest saved version. */
async function rehearse(): Promise<void> {
  if (!(holdsLock(state) && isDirty(state)) || (await save())) location.assign(workflowPage("rehearse"));
}

function MenuButton({ label, icon, children }: { label: string; icon: ReactNode; children: ReactNode }) {
  const [at, setAt] = useState<Point | null>(null);
  const close = useCallback(() => setAt(null), []);
  return (
    <>
      <button
        type="button"
        className="btn np-square"
        aria-label={label}
        title={label}
        aria-haspopup="menu"
        onClick={({ currentTarget }) => {
          const { left, bottom } = currentTarget.getBoundingClientRect();
          setAt({ x: left, y: bottom + 4 });
        }}
      >
        {icon}
      </button>
      {at && (
        <Menu at={at} onClose={close}>
          {children}
        </Menu>
      )}
    </>
  );
}

function Item({ onClick, children }: { onClick: () => void; children: ReactNode }) {
  return (
    <button type="button" role="menuitem" onClick={onClick}>
      {children}
    </button>
  );
}

function LiveBadge() {
  const { publishedVersion, isEnabled } = useDesigner((s) => s.workflow);
  if (publishedVersion === null) return <span className="badge off">Not published</span>;
  return isEnabled ? (
    <span className="badge good">Version {publishedVersion} is live</span>
  ) : (
    <span className="badge off">Disabled</span>
  );
}

function SaveState() {
  const dirty = useDesigner(isDirty);
  const words = useDesigner((s) =>
    holdsLock(s) ? `Saved as version ${s.basedOn}` : `Viewing version ${s.basedOn}`,
  );
  const isShown = useDesigner((s) => s.tab === "editor");
  return (
    <span className="np-save-state" role="status" data-dirty={dirty || undefined}>
      {dirty ? "Unsaved changes" : isShown && words}
    </span>
  );
}

function RunButtons() {
  const draft = useDesigner(holdsLock);
  const { isEnabled, capabilities } = useDesigner((s) => s.workflow);
  const isBusy = useDesigner((s) => s.isBusy);
  if (!capabilities.canRun) return null;
  const off = isBusy || !(draft || isEnabled);
  const why = draft || isEnabled ? undefined : "It is not live. Publish it, or choose Edit to run the draft.";
  return (
    <>
      {capabilities.canEdit && (
        <Button
          icon={Drama}
          disabled={isBusy}
          title="Try it without touching anything outside"
          onClick={rehearse}
        >
          Rehearse
        </Button>
      )}
      {capabilities.canEdit && (
        <Button
          icon={Bug}
          disabled={off}
          title={why ?? "Run, and pause at breakpoints"}
          onClick={() => askToRun({ draft, debug: true })}
        >
          Debug
        </Button>
      )}
      <span className="np-joined">
        <Button
          icon={Play}
          disabled={off}
          title={why ?? keyOf(commands.run)}
          onClick={() => askToRun({ draft, debug: false })}
        >
          {draft ? "Run draft" : "Run"}
        </Button>
        {draft && isEnabled && (
          <MenuButton label="More ways to run" icon={<ChevronDown size={14} />}>
            <Item onClick={() => askToRun({ draft: false, debug: false })}>Run the published version</Item>
            <Item onClick={() => askToRun({ draft: false, debug: true })}>Debug the published version</Item>
          </MenuButton>
        )}
      </span>
    </>
  );
}

function EditButtons() {
  const holds = useDesigner(holdsLock);
  const dirty = useDesigner(isDirty);
  const isBusy = useDesigner((s) => s.isBusy);
  const { checkedOutByUserId, capabilities, version, publishedVersion } = useDesigner((s) => s.workflow);
  if (!capabilities.canEdit || (checkedOutByUserId && !holds)) return null;
  const isNew = version !== publishedVersion;
  const publish = (
    <Button
      tone={holds ? "primary" : undefined}
      disabled={isBusy || !(dirty || isNew)}
      onClick={open({ kind: "publish" })}
    >
      Publish
    </Button>
  );
  if (holds) {
    return (
      <>
        <Button title={keyOf(commands.save)} disabled={isBusy} onClick={save}>
          Save
        </Button>
        {publish}
      </>
    );
  }
  return (
    <>
      {isNew && !dirty && publish}
      <Button
        icon={Pencil}
        tone="primary"
        disabled={isBusy}
        onClick={async () => (await lock()) && openTab("editor")}
      >
        Edit
      </Button>
    </>
  );
}

function More() {
  const holds = useDesigner(holdsLock);
  const { capabilities, isEnabled, publishedVersion } = useDesigner((s) => s.workflow);
  const link = (name: string, text: string) => (
    <a role="menuitem" href={workflowPage(name)}>
      {text}
    </a>
  );
  return (
    <MenuButton label="More" icon={<Ellipsis size={16} />}>
      {holds && <Item onClick={open({ kind: "settings" })}>Settings</Item>}
      {holds && (
        <Item onClick={() => (isDirty(state) ? update({ dialog: { kind: "discard" } }) : unlock())}>
          Stop editing and unlock
        </Item>
      )}
      {capabilities.canEdit && isEnabled && <Item onClick={disable}>Disable</Item>}
      {capabilities.canEdit && !isEnabled && publishedVersion && (
        <Item onClick={enable}>Enable version {publishedVersion}</Item>
      )}
      {capabilities.canEdit && <hr />}
      {link("change", "The workflow's page")}
      {link("history", "History")}
      {holds && link("edit", "Edit the saved JSON")}
      {capabilities.canEdit && <Item onClick={downloadDraft}>Download as JSON</Item>}
      <hr />
      <Item onClick={commands.shortcuts.run}>Keyboard shortcuts</Item>
      <Item onClick={switchTheme}>Switch between light and dark</Item>
    </MenuButton>
  );
}

export function TopBar() {
  const name = useDesigner((s) => s.draft.name);
  const tab = useDesigner((s) => s.tab);
  const holds = useDesigner(holdsLock);
  return (
    <header className="np-top">
      <div className="np-top-name">
        <a href="/admin/" aria-label="Home">
          <img src={page.logo} alt="" width={26} height={26} />
        </a>
        <a href={WORKFLOW_LIST} className="np-quiet">
          Workflows
        </a>
        <span className="np-quiet">/</span>
        <h1 title={name}>
          <a href={workflowPage("change")}>{name}</a>
        </h1>
        {holds && <IconButton icon={Pencil} label="Name and settings" onClick={open({ kind: "settings" })} />}
        <LiveBadge />
      </div>
      <nav className="np-switch" aria-label="View">
        <button type="button" aria-pressed={tab === "editor"} onClick={() => openTab("editor")}>
          Editor
        </button>
        <button type="button" aria-pressed={tab === "runs"} onClick={() => openTab("runs")}>
          Runs
        </button>
      </nav>
      <div className="np-top-buttons">
        <SaveState />
        <RunButtons />
        <EditButtons />
        <More />
      </div>
    </header>
  );
}
