/** Bringing the server's respelling of a definition into one that may have been edited meanwhile. */
import { asObject, isObject } from "./json";

const isSame = (one: unknown, other: unknown) =>
  one === other || JSON.stringify(one) === JSON.stringify(other);

/** `respelled` differs from `sent` only in texts. Where `current` changed the same text, it wins. */
export function merged<T>(sent: T, respelled: T, current: T): T {
  if (isSame(sent, respelled)) return current;
  if (Array.isArray(sent) && Array.isArray(respelled) && Array.isArray(current)) {
    const places = new Map(sent.map((item, index) => [asObject(item).id, index]));
    const hasIds = places.size === sent.length && !places.has(undefined);
    if (!hasIds && sent.length !== current.length) return current;
    return current.map((item, index) => {
      const place = hasIds ? places.get(asObject(item).id) : index;
      return place === undefined ? item : merged(sent[place], respelled[place], item);
    }) as T;
  }
  if (isObject(sent) && isObject(respelled) && isObject(current)) {
    const gone = Object.keys(sent).filter((key) => !Object.hasOwn(respelled, key));
    const come = Object.keys(respelled).filter((key) => !Object.hasOwn(sent, key));
    const entries = Object.entries(current).map(([key, item]) => {
      const name = come[gone.indexOf(key)] ?? key;
      return [name, merged(sent[key], respelled[name], item)];
    });
    return Object.fromEntries(entries);
  }
  return isSame(sent, current) ? respelled : current;
}
