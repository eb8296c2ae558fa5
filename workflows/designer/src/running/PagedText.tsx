import { useState } from "react";
import { isObject } from "../model/graph";
import { Pager } from "../parts/Pager";
import { useAnswer } from "../parts/useAnswer";
import type { TextPage } from "../state/server";

function entriesOf(text: string): [string, unknown][] | null {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? Object.entries(value) : null;
  } catch {
    return null;
  }
}

export function Pairs({ entries }: { entries: [string, unknown][] }) {
  return (
    <dl className="np-pairs">
      {entries.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <pre>{typeof value === "string" ? value : JSON.stringify(value, null, 2)}</pre>
          </dd>
        </div>
      ))}
    </dl>
  );
}

interface Props {
  title: string;
  first: TextPage;
  /** Gives the other pages. */
  path?: string;
  /** It is a JSON object, which reads better as names and values if it fits one page. */
  isTable?: boolean;
}

export function PagedText({ title, first, path, isTable }: Props) {
  const [page, setPage] = useState(1);
  const { answer, error } = useAnswer<TextPage>(page > 1 ? `${path}&page=${page}` : null);
  const entries = isTable ? entriesOf(first.text) : null;
  if (!first.text || entries?.length === 0) return null;
  return (
    <section className="np-text" aria-label={title}>
      <header>
        <h3>{title}</h3>
        <Pager page={page} pages={first.pages} onTurn={setPage} />
      </header>
      {error && <p className="np-message bad">{error}</p>}
      {entries ? <Pairs entries={entries} /> : <pre key={page}>{page > 1 ? answer?.text : first.text}</pre>}
    </section>
  );
}
