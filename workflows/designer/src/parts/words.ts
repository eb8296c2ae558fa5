/** Numbers and times as people read them. Times and durations match nodepilot/core/admin/display.py. */
import { page, type Step } from "../state/server";

export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function duration(exact: number): string {
  const milliseconds = Math.max(Math.round(exact), 0);
  if (milliseconds < 1000) return `${milliseconds} ms`;
  const seconds = Math.floor(milliseconds / 100) / 10;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** `Date.parse` drops the microseconds, and a duration would then be rounded otherwise than on the server. */
const exactly = (time: string) => Date.parse(time) + Number(/\.\d{3}(\d{3})/.exec(time)?.[1] ?? 0) / 1000;

/** Empty until it has ended. */
export function timeTaken({ startedAt, completedAt }: Pick<Step, "startedAt" | "completedAt">) {
  return startedAt && completedAt ? duration(exactly(completedAt) - exactly(startedAt)) : "";
}

const CLOCK: Intl.DateTimeFormatOptions = {
  weekday: "short",
  year: "numeric",
  month: "2-digit",
  day: "2-digit",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
};

/** Null if this browser does not know the zone, as can happen with a new one. */
function clockIn(timeZone: string): Intl.DateTimeFormat | null {
  try {
    return new Intl.DateTimeFormat("en-US", { ...CLOCK, timeZone });
  } catch {
    return null;
  }
}

function read(clock: Intl.DateTimeFormat | null, time: string) {
  const parts = (clock ?? clockIn("UTC"))?.formatToParts(new Date(time)) ?? [];
  const { weekday, year, month, day, hour, minute, second, timeZoneName } = Object.fromEntries(
    parts.map(({ type, value }) => [type, value]),
  );
  return { weekday, digits: `${year}-${month}-${day} ${hour}:${minute}:${second}`, zone: timeZoneName };
}

const SERVER_CLOCK = clockIn(page.timeZone);

/** In the server's zone. */
export function moment(time: string): string {
  const { digits, zone } = read(SERVER_CLOCK, time);
  return SERVER_CLOCK ? digits : `${digits} ${zone}`;
}

export function momentInZone(time: string, timeZone: string): string {
  const { weekday, digits, zone } = read(clockIn(timeZone), time);
  return `${weekday} ${digits} ${zone}`;
}

export const SCOPES = { local: "Server", remote: "Machine", hybrid: "Either" };
export const SCOPE_MEANINGS = {
  local: "Runs on the server",
  remote: "Runs on a machine",
  hybrid: "Runs on the server or on a machine",
};
