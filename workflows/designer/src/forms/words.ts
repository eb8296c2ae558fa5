/** Labels as they stand in a sentence. */

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function singular(label: string): string {
  const noun = label.replace(/ies$/, "y").replace(/([^s])s$/, "$1");
  return /^.[A-Z]/.test(noun) ? noun : noun.charAt(0).toLowerCase() + noun.slice(1);
}
