// Which of the claims on a citation the reader wants to see first.

export const WORST_FIRST = ["disputed", "partly supported", "unchecked", "unknown", "supported"];

const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
const SENTENCES = new Intl.Segmenter(undefined, { granularity: "sentence" });

function wordsOf(text) {
  const words = [...WORDS.segment(text.toLowerCase())].filter((part) => part.isWordLike);
  return new Set(words.map((part) => part.segment));
}

function textOf(range) {
  const copy = range.cloneContents();
  for (const added of copy.querySelectorAll(".cite, mark.audit")) added.remove();
  for (const cell of copy.querySelectorAll("td")) cell.append(" ");
  return copy.textContent;
}

/** The sentence or table row in which a marker stands. It is empty for a marker outside the text. */
export function sentenceAt(marker) {
  const block = marker.closest(".prose") && (marker.closest("tr") ?? marker.closest("p, li, h2, h3, h4, figcaption"));
  if (!block) return "";
  const range = new Range();
  range.selectNodeContents(block);
  const whole = textOf(range).replaceAll("\n", " ");
  if (block.matches("tr")) return whole;
  range.setEndBefore(marker);
  return SENTENCES.segment(whole).containing(Math.max(0, textOf(range).trimEnd().length - 1))?.segment ?? "";
}

/** Puts the claim that is most like `sentence` first, and the others from the worst to the best. */
export function inOrder(claims, sentence = "") {
  const sorted = claims.toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
  const clicked = wordsOf(sentence);
  const likeness = sorted.map((claim) => {
    const words = wordsOf(claim.text);
    return words.intersection(clicked).size / (words.union(clicked).size || 1);
  });
  const best = likeness.indexOf(Math.max(...likeness));
  return [...sorted.splice(best, 1), ...sorted];
}
