import { Button } from "../parts/buttons";
import { Modal } from "../parts/Modal";
import { keepChange, takeChangeBack } from "../state/following";

const MOST_LISTED = 50;

/** Asks about an edit that changes more than it shows. Closing it takes the edit back. */
export function Surprises({ surprises }: { surprises: string[] }) {
  return (
    <Modal title="This also changes other steps" isForm onClose={takeChangeBack}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          takeChangeBack();
        }}
      >
        <ul className="np-scrolling">
          {surprises.slice(0, MOST_LISTED).map((surprise) => (
            <li key={surprise}>{surprise}</li>
          ))}
          {surprises.length > MOST_LISTED && <li>And {surprises.length - MOST_LISTED} more.</li>}
        </ul>
        <footer>
          <Button onClick={keepChange}>Keep the change</Button>
          <Button type="submit" tone="primary">
            Undo it
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
