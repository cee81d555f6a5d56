# A shop's night, scaled to minutes. docs/tutorial.md builds the same one step by step.
# Loading moves 01:00 to the present, for one night, and puts a folder of the home in place of
# ~/demo-shop. Nothing is written outside that folder.
version: 1

projects:
  - name: demo-shop
    description: A shop's night, to look at and try things on. It is all play.
    worker_host: true
    reports:
      - {type: broadcast, users: [admin], when: [at_risk, late], title: "Deadline of ${taskName}"}

pools:
  - {name: demo-database, size: 2, description: The shop's database takes two jobs at a time.}

tasks:
  - name: demo-close-tills
    project: demo-shop
    description: Starts the night, and tells the others how many refunds there were.
    schedules: [{times: ["01:00"]}]
    expected: 3s
    outputs: [refunds]
    command: |
      echo "Closing the tills for $DUELINE_BUSINESS_DATE"
      sleep 3
      echo refunds=0 >> "$DUELINE_OUTPUT"

  - name: demo-count-cash
    project: demo-shop
    description: Counts each store's cash. The harbour store is 5 cents short, on purpose.
    waits_for: [demo-close-tills]
    start_when_ready: true
    for_each: {values: [airport, centre, harbour, station], as: store}
    uses: {demo-database: 1}
    expected: 5s
    parameters:
      - name: tolerance
        type: integer
        source: variable
        value: 0
        description: How many cents a store may be short
    command: |
      sleep 5
      if [ "$store" = harbour ] && [ "$tolerance" -lt 5 ]; then
        echo "harbour is 5 cents short. Resume with a tolerance of 10." >&2
        exit 1
      fi
      echo "The cash of $store is within $tolerance cents of its sales"

  - name: demo-bank
    project: demo-shop
    description: Plays the bank, which sends its statement later than expected.
    schedules: [{times: ["01:00"]}]
    expected: 10s
    command: |
      sleep 30
      mkdir -p ~/demo-shop
      printf 'airport,412.50\ncentre,980.10\n' > ~/demo-shop/"bank-$DUELINE_BUSINESS_DATE.csv"

  - name: demo-load-statement
    project: demo-shop
    description: Waits for the bank's file, and loads it.
    schedules: [{times: ["01:00"]}]
    waits_for: [{file: "~/demo-shop/bank-${DUELINE_BUSINESS_DATE}.csv", settle: 2s}]
    uses: {demo-database: 1}
    expected: 10s
    command: sleep 10; echo "Loaded $(wc -l < "$DUELINE_FILE") payments from $DUELINE_FILE"

  - name: demo-book-refunds
    project: demo-shop
    description: Is needed only after a day with refunds.
    waits_for: [demo-close-tills]
    start_when_ready: true
    only_if: [{value: {name: refunds, above: 0}}]
    expected: 5s
    parameters: [{name: refunds, type: integer, source: output, value: demo-close-tills.refunds}]
    command: sleep 5; echo "Booked $refunds refunds"

  - name: demo-reconcile
    project: demo-shop
    description: Joins the cash, the statement and the refunds.
    waits_for: [demo-count-cash, demo-load-statement, demo-book-refunds]
    start_when_ready: true
    expected: 30s
    command: sleep 30; echo "The cash and the bank agree with the sales"

  - name: demo-post-ledger
    project: demo-shop
    description: Books the day.
    waits_for: [demo-reconcile]
    start_when_ready: true
    uses: {demo-database: all}
    expected: 30s
    command: sleep 30; echo "Booked $DUELINE_BUSINESS_DATE"

  - name: demo-pay-suppliers
    project: demo-shop
    description: Pretends to pay, once a second person has approved.
    schedules: [{times: ["01:00"]}]
    waits_for: [demo-post-ledger]
    approval: {by: [admin]}
    deadline: "01:05"
    expected: 20s
    command: sleep 20; echo "Paid 3 suppliers, in play"

  - name: demo-order-stock
    project: demo-shop
    description: Has a deadline too, but needs nothing that goes wrong.
    schedules: [{times: ["01:00"]}]
    waits_for: [demo-close-tills]
    deadline: "01:05"
    expected: 30s
    command: sleep 30; echo "Ordered coffee and olive oil, in play"
