export { loadNodeTypes } from "./catalog";
export { EdgeForm } from "./EdgeForm";
export { NodeForm } from "./NodeForm";
