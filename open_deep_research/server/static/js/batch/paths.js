export const batchPath = (id) => `/batches/${encodeURIComponent(id)}`;
export const comparisonAddress = (id, other) => `#${batchPath(id)}/compare?with=${encodeURIComponent(other)}`;
