import { useState } from "react";
import { entryOf, readEntry } from "../model/entries";
import { isObject } from "../model/json";
import { Pager } from "../parts/buttons";
import { useAnswer } from "../parts/fetching";
import type { TextPage } from "../state/server";
import type { Json } from "../types";

function entriesOf(text: string): [string, Json][] | null {
  const { value } = readEntry({ type: "json", text });
  return isObject(value) ? Object.entries(value) : null;
}

/** Whatever is not text has its type beside it, so that 7 and "7" look different. */
function Pairs({ entries }: { entries: [string, Json][] }) {
  return (
    <dl className="np-pairs">
      {entries.map(([name, value]) => {
        const { type, text } = entryOf(value);
        const typeName = type !== "json" ? type : Array.isArray(value) ? "list" : "object";
        return (
          <div key={name}>
            <dt>
              {name} {type !== "text" && <small className="np-value-type">{typeName}</small>}
            </dt>
            <dd>
              <pre>{text}</pre>
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  if (!warnings.length) return null;
  return (
    <section className="np-text" aria-label="Warnings">
      <header>
        <h3>Warnings</h3>
      </header>
      <pre className="np-message warning">{warnings.join("\n")}</pre>
    </section>
  );
}

interface Props {
  title: string;
  /** Beside the title. */
  note?: string;
  first: TextPage;
  /** Gives the other pages. */
  path?: string;
  /** It is a JSON object, which reads better as names and values if it fits one page. */
  isTable?: boolean;
}

export function PagedText({ title, note, first, path, isTable }: Props) {
  const [page, setPage] = useState(1);
  const { answer, error } = useAnswer<TextPage>(page > 1 ? `${path}&page=${page}` : null);
  const entries = isTable ? entriesOf(first.text) : null;
  if (!first.text || entries?.length === 0) return null;
  return (
    <section className="np-text" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {note && <span className="np-quiet">{note}</span>}
        <Pager page={page} pages={first.pages} onTurn={setPage} />
      </header>
      {error && <p className="np-message bad">{error}</p>}
      {entries ? <Pairs entries={entries} /> : <pre key={page}>{page > 1 ? answer?.text : first.text}</pre>}
    </section>
  );
}
