import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { focusSelection } from "../canvas/view";
import { update, useDesigner } from "../state/store";
import { Button, IconButton } from "./buttons";

export const closeDialog = () => update({ dialog: null });

interface Props {
  title: string;
  children: ReactNode;
  isWide?: boolean;
  /** A click beside it leaves it open. That may be the second half of the double click which opened it. */
  isForm?: boolean;
  onClose?: () => void;
}

export function Modal({ title, children, isWide, isForm, onClose = closeDialog }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element?.showModal();
    element?.querySelector<HTMLElement>("input, textarea, select, [type=submit]")?.focus();
    return () => {
      element?.close();
      if (!opener?.closest(".np-top")) focusSelection();
    };
  }, []);
  return (
    <dialog
      ref={dialog}
      className={isWide ? "np-dialog is-wide" : "np-dialog"}
      aria-label={title}
      closedby={isForm ? "closerequest" : "any"}
      onCancel={onClose}
    >
      <header>
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

interface FormProps {
  title: string;
  action: string;
  /** Resolves to false to keep the dialog open with what was typed. */
  onSubmit: (entered: FormData) => Promise<boolean>;
  children: ReactNode;
  isBlocked?: boolean;
}

export function FormModal({ title, action, onSubmit, children, isBlocked }: FormProps) {
  const isBusy = useDesigner((s) => s.isBusy);
  const toast = useDesigner((s) => s.toast);
  useLayoutEffect(() => update({ toast: null }), []);
  return (
    <Modal title={title} isForm>
      <form
        onSubmit={async (event) => {
          event.preventDefault();
          if (await onSubmit(new FormData(event.currentTarget))) closeDialog();
        }}
      >
        {children}
        {toast?.tone === "bad" && (
          <p className="np-message bad" role="alert">
            {toast.text}
          </p>
        )}
        <footer>
          <Button onClick={closeDialog}>Cancel</Button>
          <Button type="submit" tone="primary" disabled={isBusy || isBlocked}>
            {action}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
