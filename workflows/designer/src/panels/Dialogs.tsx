import { useState } from "react";
import { ApiError } from "../api";
import { commands, keyOf } from "../commands";
import { isError } from "../model/problems";
import { Field } from "../parts/inputs";
import { FormModal, Modal } from "../parts/Modal";
import { counted } from "../parts/words";
import { RunDialog } from "../running/RunDialog";
import { surprisesOf } from "../state/following";
import { change } from "../state/history";
import { holdsLock, state, useDesigner } from "../state/store";
import {
  breakLock,
  changeOnServer,
  type Limits,
  limitsOf,
  publish,
  setLimits,
  unlock,
} from "../state/workflow";
import { AddStep, ConnectTo, FindStep } from "./Choosers";
import { ProblemList, useProblems } from "./Drawer";
import { JoinQuestion } from "./JoinQuestion";
import { Surprises } from "./Surprises";

const GESTURES = [
  ["Go to the next step or edge", "Tab"],
  ["Select it", "Enter"],
  ["Move the selection", "Arrows"],
  ["Go back, or out of a body", "Esc"],
  ["Select several", "Shift+drag"],
  ["Zoom", "Ctrl+wheel"],
];

function Shortcuts() {
  const rows = [...Object.values(commands).map((command) => [command.label, keyOf(command)]), ...GESTURES];
  return (
    <Modal title="Keyboard shortcuts" isWide>
      <dl className="np-shortcuts">
        {rows.map(([label, key]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              <kbd>{key}</kbd>
            </dd>
          </div>
        ))}
      </dl>
    </Modal>
  );
}

function Publish() {
  const problems = useProblems();
  const errors = problems.filter(isError);
  const [shown] = useState({ withLock: holdsLock(state), version: state.basedOn });
  const holds = shown.withLock;
  const [isInUse, setInUse] = useState(false);

  async function send(entered: FormData): Promise<void> {
    try {
      await publish(String(entered.get("note") ?? "").trim(), shown, entered.has("force"));
    } catch (error) {
      setInUse(error instanceof ApiError && error.problem.code === "IN_USE");
      throw error;
    }
  }

  return (
    <FormModal
      title="Publish"
      action="Publish now"
      isBlocked={errors.length > 0}
      onSubmit={(entered) => changeOnServer(() => send(entered))}
    >
      {errors.length ? (
        <>
          <p>Fix {counted(errors.length, "error")} first.</p>
          <ProblemList problems={errors} />
        </>
      ) : (
        <p>New runs will use this version, and its triggers will be on.{holds && " The lock is released."}</p>
      )}
      {!errors.length && problems.length > 0 && (
        <>
          <p>It has {counted(problems.length, "warning")}:</p>
          <ProblemList problems={problems} />
        </>
      )}
      {holds && !errors.length && (
        <Field label="What changed?" hint="Optional. It is shown in the history.">
          <input name="note" maxLength={2000} autoComplete="off" />
        </Field>
      )}
      {isInUse && (
        <label>
          <input type="checkbox" name="force" /> Publish it anyway, and break the steps named below
        </label>
      )}
    </FormModal>
  );
}

function Settings() {
  const { draft } = state;
  const stored = useDesigner((s) => s.workflow);
  // Somebody may change the limits meanwhile. A field follows that until it is typed in.
  const [typed, setTyped] = useState<Partial<Limits>>({});
  const [expected, setExpected] = useState(limitsOf(stored));
  const shown = { ...limitsOf(stored), ...typed };

  async function apply(entered: FormData): Promise<boolean> {
    const [name, description] = [String(entered.get("name")).trim(), String(entered.get("description"))];
    if (name !== state.draft.name || description !== state.draft.description) change({ name, description });
    if (!Object.keys(typed).length) return true;
    const isDone = await changeOnServer(() => setLimits(shown, expected));
    setExpected(limitsOf(state.workflow));
    return isDone;
  }

  return (
    <FormModal title="Settings" action="Apply" onSubmit={apply}>
      <Field label="Name">
        <input name="name" required pattern=".*\S.*" maxLength={200} defaultValue={draft.name} />
      </Field>
      <Field label="Description">
        <textarea name="description" rows={3} defaultValue={draft.description} />
      </Field>
      <Field label="Runs at a time" hint="Empty for no limit. It applies at once, without publishing.">
        <input
          name="limit"
          type="number"
          min={1}
          max={1000}
          value={shown.maxConcurrentExecutions ?? ""}
          onChange={({ target }) =>
            setTyped({ ...typed, maxConcurrentExecutions: target.value ? Number(target.value) : null })
          }
        />
      </Field>
      <Field label="At the limit">
        <select
          name="onLimit"
          value={shown.onLimit}
          onChange={({ target }) => setTyped({ ...typed, onLimit: target.value })}
        >
          <option value="queue">The new run waits</option>
          <option value="skip">The new run is skipped</option>
        </select>
      </Field>
    </FormModal>
  );
}

export function Dialogs() {
  const dialog = useDesigner((s) => s.dialog);
  const joining = useDesigner((s) => s.joinsToAsk[0]);
  const surprises = useDesigner(surprisesOf);
  if (surprises) return <Surprises surprises={surprises} />;
  switch (dialog?.kind) {
    case "add":
      return <AddStep insertion={dialog.insertion} />;
    case "connect":
      return <ConnectTo source={dialog.source} outcome={dialog.outcome} />;
    case "find":
      return <FindStep />;
    case "run":
      return <RunDialog options={dialog.options} form={dialog.form} />;
    case "publish":
      return <Publish />;
    case "settings":
      return <Settings />;
    case "shortcuts":
      return <Shortcuts />;
    case "discard":
      return (
        <FormModal title="Discard your changes?" action="Discard and unlock" onSubmit={unlock}>
          <p>What you changed since version {state.basedOn} has not been saved.</p>
        </FormModal>
      );
    case "breakLock":
      return (
        <FormModal title="Break the lock?" action="Break it" onSubmit={() => breakLock(dialog.holderId)}>
          <p>{dialog.holder} can no longer save then. Their unsaved changes stay in their browser.</p>
        </FormModal>
      );
    default:
      return joining === undefined ? null : <JoinQuestion key={joining} id={joining} />;
  }
}
