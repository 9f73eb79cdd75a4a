# Prometheus alert rules. docs/monitoring.md says how to load them.
groups:
  - name: pinion
    rules:
      - alert: PinionUnreachable
        expr: up{job="pinion"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check that pinion runs."

      - alert: PinionAllUpstreamsDown
        expr: max without (upstream) (pinion_upstream_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no upstream. Run pinion doctor there."

      # An upstream is only tried again when queries arrive, so without recent errors "down" is old news.
      - alert: PinionUpstreamDown
        expr: >-
          pinion_upstream_up == 0
          and sum without (reason) (increase(pinion_upstream_errors_total[10m])) > 0
          and ignoring (upstream) max without (upstream) (pinion_upstream_up) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.upstream }}. Run pinion doctor there."

      - alert: PinionPinFailure
        expr: increase(pinion_pin_failures_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.upstream }} showed {{ $labels.instance }} a chain that matches no pin. The log has its keys."

      - alert: PinionPinsExpiring
        expr: pinion_pins_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The pins of {{ $labels.upstream }} on {{ $labels.instance }} end within 30 days, or have ended. Renew them."

      # Three times the default blocking.refresh. Raise it along with that setting.
      - alert: PinionListStale
        expr: time() - pinion_list_updated_timestamp_seconds > 3 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not fetched {{ $labels.list }} for three days. Run pinion lists there."

      # The floor of one failure in ten seconds keeps a quiet household's single broken name from paging.
      - alert: PinionHighFailureRate
        expr: >-
          sum without (result) (rate(pinion_queries_total{result="failed"}[5m]))
          / sum without (result) (rate(pinion_queries_total[5m])) > 0.05
          and sum without (result) (rate(pinion_queries_total{result="failed"}[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its queries."

      - alert: PinionReloadRefused
        expr: >-
          increase(pinion_reloads_total{result="error"}[1h]) > 0
          unless ignoring (result) increase(pinion_reloads_total{result="ok"}[1h]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a changed configuration and runs the old one. Run pinion check there."

      - alert: PinionSharingDown
        expr: pinion_shared_state_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its store, so the replicas may differ. Run pinion status there."
