import { useEffect, useState } from "react";
import { asText, hasTemplate } from "../../model/json";
import { useFetched } from "../../parts/fetching";
import { momentInZone } from "../../parts/words";
import type { ControlProps } from "../context";
import { TextInput } from "../inputs/TextInput";
import { textProps } from "./scalars";

const TYPING_PAUSE_MS = 400;
const COMMON = Object.entries({
  "*/5 * * * *": "Every 5 minutes",
  "0 * * * *": "Every hour",
  "0 6 * * *": "Every day at 06:00",
  "0 6 * * MON-FRI": "Weekdays at 06:00",
  "0 6 * * MON": "Mondays at 06:00",
  "0 6 1 * *": "The first of the month at 06:00",
}).map(([cron, detail]) => ({ value: cron, name: cron, detail }));

interface NextFires {
  fires: string[];
  summary: string;
  timeZone: string;
}

export function CronControl(props: ControlProps) {
  const cron = asText(props.value).trim();
  const { timeZone = "", calendar = "" } = props.picked ?? {};
  const query = new URLSearchParams({ cron, count: "5", timeZone, calendar });
  const wanted =
    cron && !hasTemplate(cron + timeZone + calendar) ? `/api/triggers/schedule/next-fires?${query}` : null;
  const [asked, ask] = useState(wanted);
  useEffect(() => {
    const timer = setTimeout(() => ask(wanted), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  const { data, error } = useFetched<NextFires>(asked);
  return (
    <>
      <TextInput {...textProps(props)} options={COMMON} />
      <div role="status">
        {error && !props.labelling["aria-invalid"] && <p className="form-note">{error}</p>}
        {data && !error && (
          <div className="form-fires">
            <strong>{data.summary}</strong>
            <ol aria-label="Next firings">
              {data.fires.map((moment) => (
                <li key={moment}>{momentInZone(moment, data.timeZone)}</li>
              ))}
            </ol>
            {!data.fires.length && "It never fires again."}
          </div>
        )}
      </div>
    </>
  );
}
