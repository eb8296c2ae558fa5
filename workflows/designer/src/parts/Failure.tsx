import { Component, type ReactNode } from "react";
import { messageOf } from "../api";
import { workflowPage } from "../state/server";

export function Failure({ error }: { error: unknown }) {
  return (
    <div className="np-failure" role="alert">
      <strong>This cannot be shown.</strong>
      <p>{messageOf(error)}</p>
      <a href={workflowPage("change")}>Go to the workflow's page</a>
    </div>
  );
}

/** Keeps a fault in one part from taking the Save button with it. */
export class Guarded extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  override render() {
    return this.state.error ? <Failure error={this.state.error} /> : this.props.children;
  }
}
