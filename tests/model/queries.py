"""PromQL that a real Prometheus answers with numbers, and PromQL that it does not."""

VALID = [
    'sum(rate(a{revision="$(REVISION)"}[5m]))',
    'a{path="/v1/(chat|[a-z]{2}", b=\'"\', c=`\\`}',
    'a{b="\\")"}',
    "a # it's {{ not }} $__this (",
    'label_replace(a, "b", "${1}", "c", "(.*)")',
    "max_over_time(rate(a[1m])[5m:30s] offset 1m)",
    'a{b="#"} or vector(0)',
]
# With what the error says.
UNUSABLE = {
    "sum(rate(a[5m])": "an unclosed (",
    "sum(a))": "a ) that closes nothing",
    "rate(a[5m)": "an unclosed [",
    'a{b="c}': 'an unclosed "',
    "rate(a[$__rate_interval])": "$__rate_interval is Grafana's",
    "rate(a[{{ .interval }}])": "{{ .interval }} is another tool's",
    "a[5m]": "returns a range",
    "a[5m] offset 1h": "returns a range",
}
