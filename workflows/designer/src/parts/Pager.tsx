import { ChevronLeft, ChevronRight, ChevronsRight } from "lucide-react";
import { IconButton } from "./IconButton";

export function Pager({
  page,
  pages,
  onTurn,
}: {
  page: number;
  pages: number;
  onTurn: (page: number) => void;
}) {
  if (pages < 2) return null;
  return (
    <div className="np-pager">
      <IconButton
        icon={ChevronLeft}
        label="Previous page"
        disabled={page <= 1}
        onClick={() => onTurn(page - 1)}
      />
      <span>
        Page {page} of {pages}
      </span>
      <IconButton
        icon={ChevronRight}
        label="Next page"
        disabled={page >= pages}
        onClick={() => onTurn(page + 1)}
      />
      <IconButton
        icon={ChevronsRight}
        label="Last page"
        disabled={page >= pages}
        onClick={() => onTurn(pages)}
      />
    </div>
  );
}
