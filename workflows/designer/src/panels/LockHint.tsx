import { Pencil } from "lucide-react";
import { Button } from "../parts/buttons";
import { useDesigner } from "../state/store";
import { lock } from "../state/workflow";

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
