#!/usr/bin/env bash
# The page of `git anchors serve`, in a real browser. Needs chromium, chromedriver and python3.
# With SCREENSHOTS=DIR, saves each view there at two widths, in light and dark.
# shellcheck source-path=SCRIPTDIR
[[ -z ${SCREENSHOTS:-} ]] || SCREENSHOTS=$(realpath -m -- "$SCREENSHOTS")
source "$(dirname "$0")/world.sh"

git init -q --bare origin.git
repository shop
git remote add origin "$WORLD/origin.git"
cat >.anchors.yml <<'END'
assent: { transport: web }
invariants:
  - { name: schema, layer: assent, clause: A person approves each change to the schema., paths: db }
grants: [{ deploy: { requires: assent } }]
gates:
  - { name: money, paths: src, review: { ask: "Can this charge or refund twice?" } }
END
write db/schema.sql 'create table refunds (' '  id bigint primary key,' '  payment_id bigint not null,' '  cents integer' ');'
preamble=('import gateway' 'from db import refunds, transaction' '' 'LIMIT = 10_000' '' 'def may_refund(payment):'
  '    return payment.cents <= LIMIT' '' '' 'def refund(payment):')
write src/refund.py "${preamble[@]}" '    gateway.refund(payment.id)'
write src/receipt.py 'def receipt(order):' '    return f"<p>{order.note}</p>"'
write src/cart.py 'def total(items):' '    return sum(item.cents for item in items)'
adopt
ok git push --no-verify -u origin main

ok git anchors review src/cart.py src/refund.py --by human:reviewer
ok git anchors review src/receipt.py --by human:reviewer --findings '### 1. A note with <script>alert(1)</script> is not escaped
At src/receipt.py:2 the note goes into the receipt as it is, so <img src=x onerror=alert(2)> runs too.'
ok git switch -c refund-once
ok git anchors anchor refund-once --by agent:vendor/model <<'END'
goal: A payment is refunded at most once
plan: Insert the row before the call to the gateway, in one transaction.
criteria:
  - { text: The database refuses a second refund, run: grep unique db/schema.sql }
  - { text: Retries are safe, run: "echo 'src/refund.py:12: AssertionError: refunded twice'; false" }
  - { text: The docs explain it, judgment: true }
END
write db/schema.sql 'create table refunds (' '  id bigint primary key,' '  payment_id bigint not null unique,' '  cents integer' ');'
write src/charge.py 'def charge(order):' '    return gateway.charge(order.id)'
exits 1 git anchors prove refund-once --by agent:vendor/model
write src/refund.py "${preamble[@]}" '    with transaction():' '        refunds.insert(payment.id)' '        gateway.refund(payment.id)'
git add -A
ok git commit --no-verify -m "Refund only once"
ok git anchors claim refund-once "Moved the check into the transaction" --by agent:vendor/model

port=$(free_port)
serve chromedriver --port="$port"
await 30 listens "$port"
python3 -B "$HERE/browser.py" "http://127.0.0.1:$port" "$WORLD/profile"
