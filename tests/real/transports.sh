#!/usr/bin/env bash
# Records travel over smart HTTP with a password, and over SSH. Needs python3, ssh and sshd.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

ledger() { git -C "$1" for-each-ref refs/anchors/; }

# exercise NAME URL: leaves us in a clone whose server is $WORLD/NAME.git.
exercise() {
  local name=$1 url=$2 server=$WORLD/$1.git
  git init -q --bare "$server"
  repository "$name"
  write .anchors.yml 'gates:' '  - { name: no-bad, run: "! grep BAD a.txt" }' \
    '  - { name: kept, untouched: kept.txt }' '  - { name: look, paths: a.txt, review: { ask: Good? } }'
  write a.txt one
  write kept.txt kept
  git remote add origin "$url"
  adopt
  ok git push -u origin main

  step "$name: a push publishes the records about it, and sync --all the rest"
  git switch -qc topic
  write a.txt two
  ok git commit -am two
  ok git anchors review a.txt --findings "Goes with the push"
  git switch -qc private
  ok git anchors anchor private --goal "Waits for sync" --run true
  git switch -q topic
  ok git push -u origin topic
  ok git clone -b topic "$url" "../$name-mate"
  ok git -C "../$name-mate" anchors sync --fetch
  ok git -C "../$name-mate" anchors findings
  says "Goes with the push"
  ok git -C "../$name-mate" anchors log HEAD
  says no-bad
  ok git -C "../$name-mate" anchors status
  omits private
  ok git anchors sync --all
  same "$(ledger "$server")" "$(ledger .)"
  ok git -C "../$name-mate" anchors sync
  ok git -C "../$name-mate" anchors status
  says private

  step "$name: verify fetches what a shallow clone lacks"
  ok git clone --depth 1 -b topic "$url" "../$name-good"
  same "$(git -C "../$name-good" rev-list --all --count)" 1
  ok git -C "../$name-good" anchors verify
  says "✓ no-bad"
  write kept.txt changed
  ok git commit --no-verify -am "Go round the hooks"
  ok git commit --no-verify --allow-empty -m "Bury it"
  ok git push --no-verify
  ok git clone --depth 1 -b topic "$url" "../$name-bad"
  exits 1 git -C "../$name-bad" anchors verify
  says "✗ kept"
}

cat >backend.py <<'END'
import base64, os, subprocess, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"tester:right-word").decode():
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
            return
        path, _, query = self.path.partition("?")
        cgi = {"HTTP_" + name.upper().replace("-", "_"): value for name, value in self.headers.items()}
        cgi.update(REQUEST_METHOD=self.command, PATH_INFO=path, QUERY_STRING=query, REMOTE_USER="tester",
                   CONTENT_TYPE=self.headers.get_content_type(), GIT_PROJECT_ROOT=os.getcwd(), GIT_HTTP_EXPORT_ALL="1")
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | cgi)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_POST = do_GET

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Backend).serve_forever()
END
port=$(free_port)
serve python3 backend.py "$port"
await 20 listens "$port"
# shellcheck disable=SC2016  # git's shell expands it
git config --global credential.helper '!f() { echo username=tester; echo "password=$PASSWORD"; }; f'
export PASSWORD=right-word
exercise http "http://127.0.0.1:$port/http.git"

step "http: a wrong password is named as the cause, and loses nothing"
ok git anchors claim private "Written while locked out"
ours=$(ledger .) theirs=$(ledger ../http.git)
PASSWORD=wrong-word exits 3 git anchors sync
says "Authentication failed"
omits wrong-word
PASSWORD=wrong-word exits 128 git push origin main:other
says "Authentication failed"
same "$(ledger .)" "$ours"
same "$(ledger ../http.git)" "$theirs"
ok git anchors sync --all
ok git -C ../http-mate anchors sync --fetch
ok git -C ../http-mate anchors status private
says "Written while locked out"

step "http: verify does not pass a shallow clone whose base it cannot fetch"
ok git clone --depth 1 -b topic "$(git remote get-url origin)" ../http-locked
PASSWORD=wrong-word exits 3 git -C ../http-locked anchors verify
says "Authentication failed"

cd "$WORLD"
port=$(free_port)
ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
write known_hosts "[127.0.0.1]:$port $(cat host_key.pub)"
write sshd_config "ListenAddress 127.0.0.1:$port" "HostKey $WORLD/host_key" "AuthorizedKeysFile $WORLD/user_key.pub" \
  "AuthenticationMethods publickey" "StrictModes no" "PidFile none" "PermitUserRC no" "SetEnv HOME=$HOME" "UsePAM yes"
write ssh_config "IdentityFile $WORLD/user_key" "IdentitiesOnly yes" "IdentityAgent none" "BatchMode yes" \
  "UserKnownHostsFile $WORLD/known_hosts"
git config --global core.sshCommand "ssh -F '$WORLD/ssh_config'"
# As root, sshd wants the folder that its service would have made.
((EUID != 0)) || mkdir -p /run/sshd
serve "$(PATH=$PATH:/usr/sbin command -v sshd)" -D -e -f "$WORLD/sshd_config"
await 20 listens "$port"
exercise ssh "ssh://127.0.0.1:$port$WORLD/ssh.git"

step "a judge behind a private authority is reached only once the machine trusts that"
repository private-judge
certify() { ok openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout "$WORLD/$1.key" -out "$WORLD/$1.pem" -subj "/CN=$1" "${@:2}"; }
certify authority
certify judge -CA "$WORLD/authority.pem" -CAkey "$WORLD/authority.key" -addext subjectAltName=IP:127.0.0.1 \
  -addext basicConstraints=CA:FALSE
port=$(free_port)
serve python3 "$HERE/scripted_model.py" "$port" "$WORLD" "$WORLD/judge.pem" "$WORLD/judge.key"
await 30 listens "$port"
write .anchors.yml "judge: { api: openai, model: m, url: 'https://127.0.0.1:$port' }" "gates: [{ name: g, rubric: Clear }]"
exits 3 git anchors judge
says certificate
exits 3 env SSL_CERT_FILE="$WORLD/authority.pem" git anchors judge
says 404
