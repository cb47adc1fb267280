#!/usr/bin/env bash
# The page of `git anchors serve`, in a real browser. Needs chromium, chromedriver and python3.
# With SCREENSHOTS=DIR, saves each view there in light and dark.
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
gates:
  - { name: money, paths: src, review: { ask: "Can this charge or refund twice?" } }
END
write db/schema.sql 'create table refunds (' '  id bigint primary key,' '  payment_id bigint not null,' '  cents integer' ');'
write src/refund.py 'def refund(payment):' '    gateway.refund(payment.id)'
write src/receipt.py 'def receipt(order):' '    return f"<p>{order.note}</p>"'
write src/cart.py 'def total(items):' '    return sum(item.cents for item in items)'
adopt
ok git push --no-verify -u origin main

ok git anchors review src/cart.py src/refund.py --by human:ada
ok git anchors review src/receipt.py --by human:ada --findings '### 1. A note with <script>alert(1)</script> is not escaped
The note goes into the receipt as it is, so <img src=x onerror=alert(2)> runs too.'
ok git anchors anchor refund-once --by agent:vendor/model <<'END'
goal: A payment is refunded at most once
criteria:
  - { text: The database refuses a second refund, run: grep unique db/schema.sql }
  - { text: Retries are safe }
  - { text: The docs explain it, judgment: true }
END
write db/schema.sql 'create table refunds (' '  id bigint primary key,' '  payment_id bigint not null unique,' '  cents integer' ');'
write src/refund.py 'def refund(payment):' '    with transaction():' '        refunds.insert(payment.id)' '        gateway.refund(payment.id)'
ok git commit --no-verify -am "Refund only once"
ok git anchors claim refund-once "Moved the check into the transaction" --by agent:vendor/model
ok git anchors evidence refund-once c1 --run "grep unique db/schema.sql" --by agent:vendor/model
ok git anchors fail refund-once c2 --verdict "A timeout leaves no row behind" --by human:ada

port=$(free_port)
serve chromedriver --port="$port"
await 30 listens "$port"
python3 "$HERE/browser.py" "http://127.0.0.1:$port" "$WORLD/profile"
