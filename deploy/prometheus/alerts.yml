# When to call someone. Replicas share a fleet, so its gauges are taken once and counters summed.
groups:
  - name: service
    rules:
      - alert: ServiceDown
        expr: absent(up{job="unbunch"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process of the service answers Prometheus.
          description: >-
            Tell dispatchers that buses may be getting no advice, and read the service's log.
            If Prometheus's Targets page shows 401 or 403, give it a viewer key.

      - alert: ReplicaDown
        expr: up{job="unbunch"} == 0 and on () up{job="unbunch"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down."
          description: >-
            Check that the feed is sending to a replica that is up. Then read this one's log and
            start it again: it catches up from Redis.

      - alert: ReplicasDiffer
        expr: count(count by (model, network, timetable, limits) (unbunch_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replicas serve different models, timetables or limits.
          description: >-
            A bus's advice depends on which replica answers. Look in /readyz for a reload that
            failed, give all of them the same files and version, and reload.

      - alert: JournalFailing
        # The second half catches a store that keeps failing and coming back.
        expr: unbunch_journal_up == 0 or increase(unbunch_journal_failures_total[5m]) >= 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its journal."
          description: >-
            Events and commands get 503, and buses get no new advice. Free space on the journal's
            volume, or check that Redis is up and under its memory limit. The service recovers by
            itself.

      - alert: AwaitingDispatcher
        expr: max(unbunch_awaiting_dispatcher) == 1
        labels: {severity: critical}
        annotations:
          summary: No bus is held, because the journal may have lost a pause.
          description: >-
            A dispatcher must check the commands in force, and resume. /readyz says what was lost,
            and docs/guides/operate.md#outages says more.

      - alert: JournalDamaged
        expr: time() - max(unbunch_journal_damage_timestamp_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: The journal was found damaged or behind in the last hour.
          description: >-
            /readyz and the log say what was lost, and damaged data is kept aside. See
            docs/guides/operate.md#outages.

      - alert: WebhookLagging
        # Advice that expires leaves the queue, so a receiver that is down may show little lag.
        expr: >-
          max(unbunch_webhook_lag_seconds) > 30
          or sum(increase(unbunch_webhook_messages_total{outcome="expired"}[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Advice is reaching the webhook late, or not at all.
          description: >-
            Tell dispatchers that drivers' terminals may be out of date. /readyz says how the
            receiver is failing. The service keeps trying, and drops advice that has expired.

      - alert: SlowAnswers
        # The window is shorter than the wait, so that one slow request cannot fire it.
        expr: >-
          histogram_quantile(0.99, sum by (instance, le) (
            rate(unbunch_request_duration_seconds_bucket{path=~"/v1/(events|decisions)"}[2m])
          )) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms for more than 1% of its answers."
          description: >-
            If the CPU panel is near 100%, give the process a core of its own. Otherwise look for
            a slow disk under the journal, or have the feed send smaller batches.

  - name: feed
    rules:
      - alert: FeedSilent
        # Only while runs are timetabled. The wait gives the day's first bus time to report.
        expr: >-
          time() - max(unbunch_last_event_timestamp_seconds) > 120
          and max(unbunch_trips_scheduled) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            No usable event for {{ $value | humanizeDuration }}, while buses should be running.
          description: >-
            Tell dispatchers that buses get no advice. If the dashboard shows rejected events,
            import the timetable that the feed uses; if 401 or 403, correct the feed's key.
            Otherwise call whoever runs the AVL system.

      - alert: FeedLate
        expr: >-
          sum(rate(unbunch_decisions_total{reason="stale"}[5m]))
          / sum(rate(unbunch_decisions_total{source="events", status!="rejected"}[5m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of events come too late to be advised."
          description: >-
            Tell dispatchers that buses get no holds: an event over 90 s old gets none. The event
            lag panel shows how late they are. Check this machine's clock and --gtfs-rt-interval,
            and then call whoever runs the AVL system.

      - alert: EventsRejected
        expr: >-
          sum(rate(unbunch_decisions_total{status="rejected"}[5m]))
          / sum(rate(unbunch_decisions_total{source="events"}[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are rejected."
          description: >-
            The decisions panel gives the reason. For an unknown trip or stop, import the timetable
            that the feed uses. Silence this if the feed also sends routes that you left out.

      - alert: FeedReportsDropped
        # Other routes, cancelled trips and buses that lay over are usual. So is junk at night.
        expr: >-
          sum(rate(unbunch_feed_dropped_total{item="report",
            cause!~"not_in_network|trip_cancelled|not_under_way"}[5m]))
          / sum(rate(unbunch_feed_reports_total{outcome!="not_in_network"}[5m])) > 0.25
          unless on () max(unbunch_trips_scheduled) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the feed's positions cannot be used."
          description: >-
            The panel of what is dropped gives the cause, and docs/reference/realtime.md says what
            each means. Those buses get no holds.

      - alert: FeedEventsLost
        expr: sum(increase(unbunch_feed_dropped_total{item="event"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events from the feed were lost in the last 10 minutes.
          description: >-
            The journal was down for too long to keep them, or handling them failed: read the
            service's log. They are missing from exports and from a pilot's report.

      - alert: FewTripsReporting
        # Well below this the service holds little. With no report at all, FeedSilent fires.
        expr: >-
          max by (route) (unbunch_reporting_share{fleet="live"}) < 0.7
          and on () time() - max(unbunch_last_event_timestamp_seconds) <= 120
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Only {{ $value | humanizePercentage }} of route {{ $labels.route }}'s trips report.
          description: >-
            The service takes the others to be on time, and shortens its holds. Check the buses'
            radios and log-ons, and cancel trips that are not running. Silence this for a route
            that is only partly equipped.

      - alert: FeedPollsFailing
        # An empty or frozen feed is usual at night, and by day FeedSilent reports it.
        # The last line's window is long because Retry-After can stop all polls for 15 minutes.
        expr: >-
          sum by (instance) (rate(unbunch_feed_polls_total{outcome=~"failed|throttled"}[5m]))
          >= sum by (instance) (rate(unbunch_feed_polls_total{outcome!~"failed|throttled"}[5m]))
          and
          sum by (instance) (rate(unbunch_feed_polls_total{outcome=~"failed|throttled"}[20m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Most GTFS-Realtime polls from {{ $labels.instance }} fail.
          description: >-
            Read the cause in the service's log. Check --gtfs-rt and --gtfs-rt-header, or raise
            --gtfs-rt-interval if the polls are throttled.

      - alert: TripsFeedFailing
        expr: >-
          sum by (instance) (rate(unbunch_feed_trip_polls_total{outcome!~"ok|unchanged"}[20m]))
          > sum by (instance) (rate(unbunch_feed_trip_polls_total{outcome=~"ok|unchanged"}[5m]))
          unless on () max(unbunch_trips_scheduled) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read a current TripUpdates feed."
          description: >-
            Its cancellations stay as they were, so dispatchers must cancel and reinstate trips
            themselves. /readyz gives the cause. Check --gtfs-rt-trips and --gtfs-rt-header.

      - alert: TimetableExpiring
        # Only the wall clock has unbunch_trips_scheduled, and a simulation's dates do not matter.
        expr: >-
          min(unbunch_calendar_end_timestamp_seconds) - time() < 7 * 86400
          and on () unbunch_trips_scheduled
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The timetable ends within 7 days, or has ended.
          description: >-
            Run `unbunch network import` on a current GTFS feed, and reload the service. Past the
            end no run is timetabled, so FeedSilent cannot fire.

  - name: control
    rules:
      - alert: FallbackInUse
        expr: sum(increase(unbunch_fallbacks_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The actor failed in the last 10 minutes, and the welfare rule answered.
          description: >-
            Buses still get advice. Read the cause in the service's log, and go back to the last
            bundle that worked.

      - alert: PilotOver
        expr: time() > max(unbunch_pilot_end_timestamp_seconds > 0) and on () unbunch_trips_scheduled
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pilot's last day has passed, and every route is still in shadow mode.
          description: >-
            No bus is held. Run `unbunch pilot report`, and start the service with --end-pilot.

      - alert: BunchingRising
        # High, and higher than in the hour before: a route that is always uneven is no news.
        expr: >-
          max by (route) (avg_over_time(unbunch_headway_cv{fleet="live"}[15m])) > 0.5
          and max by (route) (avg_over_time(unbunch_headway_cv{fleet="live"}[15m])) > 0.15
            + max by (route) (avg_over_time(unbunch_headway_cv{fleet="live"}[1h] offset 15m))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Bunching is rising on route {{ $labels.route }}:
            its headway CV is {{ $value | printf "%.2f" }}.
          description: >-
            Open the route in the console. Resume it if it is paused, and cancel trips that are
            not running. A gap too long for holds to close needs a short turn or another bus.

      - alert: LowCompliance
        # A share of a few holds says little, and a feed that is too coarse has none checked.
        expr: >-
          clamp_min(
          1 - sum(increase(unbunch_holds_checked_total{outcome="left_early"}[1h]))
          / (sum(increase(unbunch_holds_checked_total[1h]))
          - (sum(increase(unbunch_holds_followed_by_chance_total[1h])) or vector(0))), 0) < 0.5
          and sum(increase(unbunch_holds_checked_total[1h])) >= 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Drivers followed {{ $value | humanizePercentage }} of the last hour's holds.
          description: >-
            Check on the event lag panel that advice comes before buses leave, and that drivers'
            screens show it. The journal's decision log gives the routes and stops.
