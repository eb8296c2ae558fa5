/** The keys that every node type has. A node's form folds them away. */
export const SHARED_KEYS = ["timeoutSeconds", "retry", "onError", "once"];
