import type { EdgeFormProps } from "../types";

export function EdgeForm({ edge, readOnly, onChange }: EdgeFormProps) {
  return (
    <label>
      Label
      <input
        value={String(edge.data?.label ?? "")}
        readOnly={readOnly}
        onChange={(event) =>
          onChange({ ...edge, data: { ...edge.data, label: event.target.value } }, "data.label")
        }
      />
    </label>
  );
}
