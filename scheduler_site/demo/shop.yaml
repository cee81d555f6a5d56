# Loading puts the home's `examples` folder in place of EXAMPLES_FOLDER, and gives the reports
# their users. Nothing is written outside that folder.
version: 1

projects:
  - name: examples
    description: A shop's nightly batch, to look at and try things on.
    worker_host: true
    own_database: true
    maintains: ["shop_*"]
    datasources: [default]

calendars:
  - name: Shop opening days
    description: The shop closes on Spain's public holidays.
    country: ES

maintains:
  - name: shop_low_stock
    description: Lists what should be ordered again. It carries its own sample rows.
    sql: |
      WITH stock (product, units) AS (
        VALUES ('Coffee beans', 4), ('Green tea', 31), ('Olive oil', 7), ('Honey', 18)
      )
      SELECT product, units FROM stock WHERE units < CAST(:below AS INTEGER) ORDER BY units

tasks:
  - name: shop-nightly
    project: examples
    description: >-
      Closes yesterday's business. It fails on purpose at shop-reconcile-till: open the failed
      execution, choose Resume and set tolerance to 10.
    group:
      mode: sequential
      members: [shop-export-sales, shop-figures, shop-reconcile-till, shop-post-ledger]
    schedules: [{times: ["02:30"]}]
    calendar: Shop opening days
    late_after: 30m
    parameters:
      - &day {name: day, type: date, source: variable, value: due-1d, description: The day to close}
      - &tolerance
        name: tolerance
        type: integer
        source: variable
        value: 0
        description: How many cents the till may be off
    dependencies: [{task: shop-tidy}]
    reports:
      - type: broadcast
        when: [error, timeout, lost, late, recovered]
        title: "Closing of ${day}: ${status}"

  - name: shop-export-sales
    project: examples
    description: Writes the day's sales, and drops an order where shop-load-order watches.
    directory: EXAMPLES_FOLDER
    preconditions: [{free_disk_above: {size: 10MB, path: EXAMPLES_FOLDER}}]
    parameters: [*day]
    script:
      interpreter: python
      text: |
        import os, random, time
        from pathlib import Path

        day = os.environ["day"]
        dice = random.Random(day)
        lines = ["till,amount"]
        for till in (1, 2, 3):
            sales = [f"{till},{dice.uniform(2, 60):.2f}" for _ in range(dice.randint(30, 80))]
            lines += sales
            print(f"Till {till}: {len(sales)} sales")
            time.sleep(0.4)
        Path(f"sales-{day}.csv").write_text("\n".join(lines) + "\n")
        Path(f"incoming/order-{day}.csv").write_text("product,units\nCoffee beans,12\n")

  - name: shop-figures
    project: examples
    description: Three steps that need not wait for each other.
    group: {mode: parallel, members: [shop-total-sales, shop-low-stock, shop-fetch-rates]}
    parameters: [*day]

  - name: shop-total-sales
    project: examples
    description: A Python maintain, from shop_examples.py in the home's maintains folder.
    maintain: shop_total_sales
    parameters: [{name: folder, value: EXAMPLES_FOLDER}, *day]

  - name: shop-low-stock
    project: examples
    description: An SQL maintain. Its rows can be downloaded as CSV.
    maintain: shop_low_stock
    parameters:
      - {name: below, type: integer, source: variable, value: 10, description: Units in stock}

  - name: shop-fetch-rates
    project: examples
    description: Plays a bank that is busy at the first attempt, and answers the second.
    directory: EXAMPLES_FOLDER
    retries: 2
    retry_delay: 2s
    postconditions: [{is_json: true}]
    script:
      text: |
        if [ ! -e "asked-$DUELINE_EXECUTION" ]; then
          touch "asked-$DUELINE_EXECUTION"
          echo "The bank is busy" >&2
          exit 75
        fi
        rm "asked-$DUELINE_EXECUTION"
        echo '{"GBP": 0.86, "USD": 1.09}'

  - name: shop-reconcile-till
    project: examples
    description: Compares the cash with the sales. Till 2 is always 5 cents short.
    parameters: [*tolerance]
    script:
      text: |
        echo "Tills 1 and 3 agree with their sales"
        if [ "$tolerance" -lt 5 ]; then
          echo "Till 2 is 5 cents short, and the tolerance is $tolerance." >&2
          echo "Resume shop-nightly with tolerance set to 10." >&2
          exit 1
        fi
        echo "Till 2 is 5 cents short, which is within the tolerance"

  - name: shop-post-ledger
    project: examples
    description: Books the day, once the tills agree.
    directory: EXAMPLES_FOLDER
    locks: [shop-ledger]
    parameters: [*day]
    command: echo "$day closed" | tee -a ledger.txt

  - name: shop-tidy
    project: examples
    description: Follows a successful batch, and removes the examples' files of over a week ago.
    directory: EXAMPLES_FOLDER
    command: find . \( -name 'sales-*.csv' -o -name 'order-*.csv' \) -mtime +7 -print -delete

  - name: shop-load-order
    project: examples
    description: Runs once for each CSV file that arrives in its folder. Try dropping one there.
    watch: {path: EXAMPLES_FOLDER/incoming, pattern: "*.csv", settle: 2s}
    schedules: [{every: 10s}]
    command: echo "Loading $DUELINE_FILE"; wc -l < "$DUELINE_FILE"

  - name: shop-check-tills
    project: examples
    description: A frequent check. Only its latest executions are kept.
    schedules: [{every: 15s}]
    command: echo "All 3 tills are online"

  - name: shop-monthly-statement
    project: examples
    description: Due on each month's second workday, by the shop's calendar.
    schedules: [{times: ["07:00"], workday: 2, of: month}]
    calendar: Shop opening days
    parameters:
      - {name: detail, type: choice, choices: [summary, full], source: variable, value: summary}
    command: echo "Prepared the $detail statement, due $DUELINE_DUE_DATE"
