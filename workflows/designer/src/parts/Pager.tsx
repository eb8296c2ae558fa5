import { ChevronLeft, ChevronRight, ChevronsRight } from "lucide-react";
import { IconButton } from "./buttons";

interface Props {
  page: number;
  pages: number;
  onTurn: (page: number) => void;
}

export function Pager({ page, pages, onTurn }: Props) {
  if (pages < 2) return null;
  const turnTo = (other: number) => ({
    disabled: other === page || other < 1 || other > pages,
    onClick: () => onTurn(other),
  });
  return (
    <div className="np-pager">
      <IconButton icon={ChevronLeft} label="Previous page" {...turnTo(page - 1)} />
      <span>
        Page {page} of {pages}
      </span>
      <IconButton icon={ChevronRight} label="Next page" {...turnTo(page + 1)} />
      <IconButton icon={ChevronsRight} label="Last page" {...turnTo(pages)} />
    </div>
  );
}
