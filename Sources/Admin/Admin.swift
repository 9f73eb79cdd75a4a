// Metrics, API and dashboard.
