/** Numbers and times as people read them. */
export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function duration(milliseconds: number): string {
  const seconds = Math.max(milliseconds, 0) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Empty until it has ended. */
export function timeTaken({
  startedAt,
  completedAt,
}: {
  startedAt: string | null;
  completedAt: string | null;
}) {
  return startedAt && completedAt ? duration(Date.parse(completedAt) - Date.parse(startedAt)) : "";
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (time: string) => MOMENT.format(new Date(time));

const ORIGINS: Record<string, string> = {
  manual: "by hand",
  api: "API",
  forEach: "loop",
  startWorkflow: "called",
  scheduleTrigger: "schedule",
  fileWatcherTrigger: "file watcher",
  databaseTrigger: "database",
  eventLogTrigger: "event log",
};

/** What started a run. An id may follow a colon. */
export function origin(triggeredBy: string): string {
  const [kind = ""] = triggeredBy.split(":");
  return ORIGINS[kind] ?? kind;
}

export const SCOPES = { local: "Server", remote: "Machine", hybrid: "Either" };
export const SCOPE_MEANINGS = {
  local: "Runs on the server",
  remote: "Runs on a machine",
  hybrid: "Runs on the server or on a machine",
};
