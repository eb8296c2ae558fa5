/** Keys and choices as people would say them. */

const SPELLINGS = new Map(
  "AI API CC BCC CRLF HTML HTTP ID JSON LF LLM MB MCP REST SMTP SQL SSL TLS URL WMI WQL XML XPath PowerShell SQLite"
    .split(" ")
    .map((word) => [word.toLowerCase(), word]),
);
SPELLINGS.set("sqlserver", "SQL Server");
const UNITS = new Set(["seconds", "minutes", "ms", "MB"]);

function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(" ")
    .map((word) => SPELLINGS.get(word) ?? word);
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function spelledOut(name: string): string {
  return capitalized(wordsOf(name).join(" "));
}

/** A picker shows names, so its label leaves out that it stores an id. */
export function labelOf(key: string, isPicker: boolean): string {
  const words = wordsOf(isPicker ? key.replace(/(NameOrId|Id|Ref)(s?)$/, "$2") : key);
  const unit = words.length > 1 && UNITS.has(words.at(-1) ?? "") ? ` (${words.pop()})` : "";
  return capitalized(words.join(" ")) + unit;
}

/** Only camelCase is spelled out: `SHA256` and `files_read` are names. */
export function choiceLabel(choice: string): string {
  if (choice === "waitNofM") return "Wait for N of M";
  return /^[a-z]+([A-Z][a-z]+)*$/.test(choice) ? spelledOut(choice) : choice;
}

export function singular(label: string): string {
  const noun = label.replace(/ies$/, "y").replace(/([^s])s$/, "$1");
  return /^.[A-Z]/.test(noun) ? noun : noun.charAt(0).toLowerCase() + noun.slice(1);
}
