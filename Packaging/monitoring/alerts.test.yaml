# promtool test rules alerts.test.yaml
# Each case lists every alert that fires, so it also shows that the others stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a failed scrape
    interval: 1m
    input_series:
      - {series: 'up{job="pinion", instance="a"}', values: 1 0x5}
      - {series: 'up{job="other", instance="b"}', values: 0x6}
    promql_expr_test:
      - {eval_time: 2m, expr: &firing 'count by (alertname, instance, upstream, list) (ALERTS{alertstate="firing"})'}
      - eval_time: 3m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionUnreachable", instance="a"}', value: 1}]

  - name: every upstream down on a, one failing on b, and one merely untried on c
    interval: 1m
    input_series:
      - {series: 'pinion_upstream_up{instance="a", upstream="x"}', values: 0x20}
      - {series: 'pinion_upstream_up{instance="a", upstream="y"}', values: 0x20}
      - {series: 'pinion_upstream_errors_total{instance="a", upstream="x", reason="timeout"}', values: 0+1x20}
      - {series: 'pinion_upstream_up{instance="b", upstream="x"}', values: 0x20}
      - {series: 'pinion_upstream_up{instance="b", upstream="y"}', values: 1x20}
      - {series: 'pinion_upstream_errors_total{instance="b", upstream="x", reason="timeout"}', values: 0+1x20}
      - {series: 'pinion_upstream_up{instance="c", upstream="x"}', values: 0x20}
      - {series: 'pinion_upstream_up{instance="c", upstream="y"}', values: 1x20}
      - {series: 'pinion_upstream_errors_total{instance="c", upstream="x", reason="timeout"}', values: 3x20}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PinionAllUpstreamsDown", instance="a"}', value: 1}
          - {labels: '{alertname="PinionUpstreamDown", instance="b", upstream="x"}', value: 1}

  - name: a single pin failure
    interval: 1m
    input_series:
      - {series: 'pinion_pin_failures_total{instance="a", upstream="x"}', values: 0x4 1x30}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 5m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionPinFailure", instance="a", upstream="x"}', value: 1}]
      - {eval_time: 25m, expr: *firing}

  - name: pins that end in 30 days and 10 minutes
    interval: 1m
    input_series:
      - {series: 'pinion_pins_expiry_timestamp_seconds{instance="a", upstream="x"}', values: 2592600x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing}
      - eval_time: 11m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionPinsExpiring", instance="a", upstream="x"}', value: 1}]

  - name: a list fetched three days ago, and a fresh one
    interval: 1m
    input_series:
      - {series: 'pinion_list_updated_timestamp_seconds{instance="a", list="old"}', values: -259200x70}
      - {series: 'pinion_list_updated_timestamp_seconds{instance="a", list="new"}', values: -86400x70}
    promql_expr_test:
      - {eval_time: 59m, expr: *firing}
      - eval_time: 62m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionListStale", instance="a", list="old"}', value: 1}]

  - name: a tenth fails on a, a hundredth on b, and half of very few on c
    interval: 1m
    input_series:
      - {series: 'pinion_queries_total{instance="a", result="failed"}', values: 0+60x15}
      - {series: 'pinion_queries_total{instance="a", result="cached"}', values: 0+540x15}
      - {series: 'pinion_queries_total{instance="b", result="failed"}', values: 0+60x15}
      - {series: 'pinion_queries_total{instance="b", result="cached"}', values: 0+5940x15}
      - {series: 'pinion_queries_total{instance="c", result="failed"}', values: 0+1x15}
      - {series: 'pinion_queries_total{instance="c", result="cached"}', values: 0+1x15}
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionHighFailureRate", instance="a"}', value: 1}]
    alert_rule_test:
      - eval_time: 15m
        alertname: PinionHighFailureRate
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a fails 10% of its queries.}

  - name: a bad file that is mended after 20 minutes
    interval: 1m
    input_series:
      - {series: 'pinion_reloads_total{instance="a", result="error"}', values: 0 1x30}
      - {series: 'pinion_reloads_total{instance="a", result="ok"}', values: 0x20 1x10}
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: [{labels: '{alertname="PinionReloadRefused", instance="a"}', value: 1}]
      - {eval_time: 25m, expr: *firing}
