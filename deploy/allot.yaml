# /etc/allot/allot.yaml. The keys are the flags of "allot server".
name: n1
data-dir: /var/lib/allot

# As it stands, this is a cluster of one, on loopback. For three, set these before the first start:
#   http-addr: 0.0.0.0:7460
#   raft-addr: 0.0.0.0:7470
#   advertise-addr: n1:7470
#   peers: ["n1:7470", "n2:7470", "n3:7470"]
http-addr: 127.0.0.1:7460
raft-addr: 127.0.0.1:7470

# "systemctl reload allot" reads these files again.
tls-ca: /etc/allot/ca.pem
tls-cert: /etc/allot/node.pem
tls-key: /etc/allot/node-key.pem
tokens: /etc/allot/tokens
