import type { NodeFormProps } from "../types";

export function NodeForm({ node, readOnly, onChange }: NodeFormProps) {
  return (
    <label>
      Label
      <input
        value={node.data.label ?? ""}
        readOnly={readOnly}
        onChange={(event) =>
          onChange({ ...node, data: { ...node.data, label: event.target.value } }, "data.label")
        }
      />
    </label>
  );
}
