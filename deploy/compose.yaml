# Three nodes on one host, with TLS and tokens. docs/install.md says how to start them.
x-node: &node
  image: ${IMAGE:-allot}
  user: ${OWNER:?set it to the UID:GID that owns the secrets}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  ALLOT_HTTP_ADDR: 0.0.0.0:7460
  ALLOT_RAFT_ADDR: 0.0.0.0:7470
  ALLOT_PEERS: n1:7470,n2:7470,n3:7470
  ALLOT_TLS_CA: /run/secrets/ca
  ALLOT_TLS_CERT: /run/secrets/cert
  ALLOT_TLS_KEY: /run/secrets/key
  ALLOT_TOKENS: /run/secrets/tokens

services:
  n1:
    <<: *node
    environment:
      <<: *environment
      ALLOT_NAME: n1
      ALLOT_ADVERTISE_ADDR: n1:7470
    ports: ["127.0.0.1:${N1_PORT-7460}:7460"]
    volumes: ["n1:/data"]
    secrets: [ca, tokens, {source: n1-cert, target: cert}, {source: n1-key, target: key}]
  n2:
    <<: *node
    environment:
      <<: *environment
      ALLOT_NAME: n2
      ALLOT_ADVERTISE_ADDR: n2:7470
    ports: ["127.0.0.1:${N2_PORT-7461}:7460"]
    volumes: ["n2:/data"]
    secrets: [ca, tokens, {source: n2-cert, target: cert}, {source: n2-key, target: key}]
  n3:
    <<: *node
    environment:
      <<: *environment
      ALLOT_NAME: n3
      ALLOT_ADVERTISE_ADDR: n3:7470
    ports: ["127.0.0.1:${N3_PORT-7462}:7460"]
    volumes: ["n3:/data"]
    secrets: [ca, tokens, {source: n3-cert, target: cert}, {source: n3-key, target: key}]

volumes:
  n1:
  n2:
  n3:

# A node sees no key but its own.
secrets:
  ca: {file: "${SECRETS:-./secrets}/ca.pem"}
  tokens: {file: "${SECRETS:-./secrets}/tokens"}
  n1-cert: {file: "${SECRETS:-./secrets}/n1.pem"}
  n1-key: {file: "${SECRETS:-./secrets}/n1-key.pem"}
  n2-cert: {file: "${SECRETS:-./secrets}/n2.pem"}
  n2-key: {file: "${SECRETS:-./secrets}/n2-key.pem"}
  n3-cert: {file: "${SECRETS:-./secrets}/n3.pem"}
  n3-key: {file: "${SECRETS:-./secrets}/n3-key.pem"}
