/** Lasting states that the user has to know of, each with the way out of it. */

import { Pencil, X } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Button, IconButton } from "../parts/buttons";
import { moment } from "../parts/words";
import { goTo, openScope, select } from "../state/editing";
import { openTab } from "../state/runs";
import { holdsLock, isDirty, type Subject, update, useDesigner } from "../state/store";
import { setUnapplied, unappliedInWords } from "../state/unapplied";
import { download, downloadDraft, dropLeftOver, restoreLeftOver } from "../state/unsaved";
import { keepMine, loadTheirs, lock } from "../state/workflow";

const TOAST_MILLISECONDS = 6000;

function Banner({ tone, text, children }: { tone: string; text: string; children?: ReactNode }) {
  return (
    <div className={`np-banner ${tone}`} role="status">
      <span>{text}</span>
      {children}
    </div>
  );
}

function Trouble() {
  const trouble = useDesigner((s) => s.trouble);
  const atRisk = useDesigner((s) => isDirty(s) && !s.isKeptInBrowser);
  const kept = useDesigner((s) =>
    isDirty(s) && s.isKeptInBrowser ? " Your unsaved changes are kept in this browser." : "",
  );
  return (
    <>
      {trouble === "signedOut" && (
        <Banner tone="warning" text={`You are signed out.${kept}`}>
          <a className="btn" href="/admin/login/?next=/admin/" target="_blank" rel="noopener">
            Sign in again in a new tab
          </a>
        </Banner>
      )}
      {trouble === "offline" && (
        <Banner tone="warning" text={`The server does not answer. This page keeps trying.${kept}`} />
      )}
      {trouble === "gone" && (
        <Banner tone="bad" text="This workflow has been deleted, or you may no longer see it.">
          <Button onClick={downloadDraft}>Download what is on the canvas</Button>
        </Banner>
      )}
      {atRisk && (
        <Banner tone="warning" text="This browser cannot keep your unsaved changes. Save before you leave." />
      )}
    </>
  );
}

function Lock() {
  const {
    checkedOutByUserId: holderId,
    checkedOutByUserName: holder,
    checkedOutAt,
    capabilities,
    version,
  } = useDesigner((s) => s.workflow);
  const holds = useDesigner(holdsLock);
  const dirty = useDesigner(isDirty);
  const basedOn = useDesigner((s) => s.basedOn);
  return (
    <>
      {!holds && holderId && holder && checkedOutAt && (
        <Banner
          tone="note"
          text={`${holder} has been editing this workflow since ${moment(checkedOutAt)}, so it is read-only for you.`}
        >
          {capabilities.canAdmin && (
            <Button onClick={() => update({ dialog: { kind: "breakLock", holderId, holder } })}>
              Break the lock
            </Button>
          )}
        </Banner>
      )}
      {!holds && dirty && (
        <Banner tone="warning" text="You no longer hold the lock. Your unsaved changes are still here.">
          {!holder && <Button onClick={lock}>Take the lock again</Button>}
          <Button onClick={downloadDraft}>Download them</Button>
          <Button onClick={loadTheirs}>Discard them</Button>
        </Banner>
      )}
      {holds && dirty && version > basedOn && (
        <Banner
          tone="warning"
          text={`Version ${version} was saved while you were changing version ${basedOn}. The history keeps it either way.`}
        >
          <Button onClick={keepMine}>Go on with mine</Button>
          <Button onClick={loadTheirs}>Discard mine</Button>
        </Banner>
      )}
    </>
  );
}

function LeftOvers() {
  const leftOvers = useDesigner((s) => s.leftOvers);
  const holds = useDesigner(holdsLock);
  const { version, checkedOutByUserId } = useDesigner((s) => s.workflow);
  return [...leftOvers].map(([key, { basedOn, keptAt, name, definitionJson }]) => {
    const when = keptAt ? `, from ${moment(keptAt)}` : "";
    const since = version > basedOn ? ` They lack what was saved since, up to version ${version}.` : "";
    return (
      <Banner
        key={key}
        tone="warning"
        text={`Another tab or an earlier visit has unsaved changes of yours to version ${basedOn}${when}.${since}`}
      >
        {(holds || !checkedOutByUserId) && (
          <Button onClick={async () => (await lock()) && restoreLeftOver(key)}>Restore them</Button>
        )}
        <Button onClick={() => download(name, definitionJson)}>Download them</Button>
        <Button onClick={() => dropLeftOver(key)}>Discard them</Button>
      </Banner>
    );
  });
}

function show({ scope, kind, id }: Subject): void {
  openTab("editor");
  openScope(scope);
  if (kind === "node") goTo(id);
  else select([], [id]);
}

function UnappliedTexts() {
  const outOfSight = [...useDesigner((s) => s.unapplied)].filter(([, each]) => !each.isShown);
  return outOfSight.map(([key, each]) => (
    <Banner key={key} tone="warning" text={unappliedInWords(each)}>
      <Button onClick={() => show(each.subject)}>Show it</Button>
      <Button onClick={() => setUnapplied(key, undefined)}>Discard it</Button>
    </Banner>
  ));
}

export function Banners() {
  return (
    <div className="np-banners">
      <Trouble />
      <Lock />
      <LeftOvers />
      <UnappliedTexts />
    </div>
  );
}

const dismiss = () => update({ toast: null });

/** An error stays until it is dismissed. */
export function Toast() {
  const toast = useDesigner((s) => (s.dialog ? null : s.toast));
  useEffect(() => {
    if (!toast || toast.tone === "bad") return;
    const timer = setTimeout(dismiss, TOAST_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div className="np-toasts" aria-live="polite">
      {toast && (
        <div className={`np-toast np-floating ${toast.tone}`}>
          <span>{toast.text}</span>
          <IconButton icon={X} label="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}

/** Above a form that is read-only just because nobody has taken the lock. Another's lock has a banner. */
export function LockHint() {
  const isFree = useDesigner(
    (s) => s.tab === "editor" && s.workflow.capabilities.canEdit && !s.workflow.checkedOutByUserId,
  );
  const isBusy = useDesigner((s) => s.isBusy);
  if (!isFree) return null;
  return (
    <p className="np-lock-hint note">
      You are only viewing.
      <Button icon={Pencil} disabled={isBusy} onClick={lock}>
        Start editing
      </Button>
    </p>
  );
}
