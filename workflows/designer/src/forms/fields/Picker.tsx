import { ExternalLink } from "lucide-react";
import { asText, hasTemplate, sameText } from "../../model/json";
import { useFetched } from "../../parts/fetching";
import { type ControlProps, useForm } from "../context";
import { useDraft } from "../inputs/entry";
import type { Option } from "../inputs/OptionList";
import { TextInput } from "../inputs/TextInput";
import { choiceLabel, singular } from "../shape";
import { textProps } from "./scalars";

const UNRESOLVED = "00000000-0000-0000-0000-000000000000";
const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

export function useChoices(kind: string) {
  return useFetched<Option[]>(kind ? `/api/choices/${kind}` : null);
}

/** Shows a stored thing by its name. Text that names none is kept as typed: a host name, a template. */
export function Picker(props: ControlProps) {
  const { shape, value, path, onChange } = props;
  const { readOnly } = useForm();
  const { data, error, refresh } = useChoices(shape.pick);
  const [draft, setDraft] = useDraft<string>(value);
  const options = data ?? [];
  const noun = singular(choiceLabel(shape, shape.pick));
  const written = asText(value).trim();
  const chosen = options.find((option) => sameText(option.value, written));
  const isUnresolved = written === UNRESOLVED;
  // A step may name a machine by its host, and a workflow by its name. The validator judges time zones.
  const takesNames = ["machine", "workflow", "timeZone"].includes(shape.pick) && !GUID.test(written);
  const isSettled = data && written && draft === undefined && !hasTemplate(written);
  const isForeign = isSettled && !chosen && !isUnresolved && !takesNames;

  function onText(text: string) {
    const named = options.filter((option) => sameText(option.name, text));
    const stored = named.length === 1 ? named[0]?.value : text || undefined;
    setDraft(text, stored);
    onChange(stored, path);
  }

  const text = textProps(props);
  return (
    <>
      <div className="form-row">
        <TextInput
          {...text}
          text={draft ?? chosen?.name ?? (isUnresolved ? "" : text.text)}
          placeholder={isUnresolved ? `Unresolved: choose the ${noun}` : text.placeholder}
          options={options}
          whenNoOptions={error ?? (data ? `There is no ${noun} that you may use.` : "Loading…")}
          onText={onText}
          onChoose={(option) => {
            setDraft(undefined);
            onChange(option.value, path);
          }}
          onFocus={refresh}
          onBlur={() => setDraft(undefined)}
        />
        {chosen && shape.pick === "workflow" && (
          <a
            className="form-icon"
            href={`/admin/workflows/workflow/${chosen.value}/designer/`}
            target="_blank"
            rel="noreferrer"
            title="Open in a new tab"
          >
            <ExternalLink size={15} />
          </a>
        )}
      </div>
      {isUnresolved && !props.labelling["aria-invalid"] && (
        <p className="form-note" data-error>
          The import found no such {noun} here.
        </p>
      )}
      {isForeign && !readOnly && <p className="form-note">This is no {noun} that you may use.</p>}
    </>
  );
}
