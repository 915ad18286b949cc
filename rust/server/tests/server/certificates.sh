# Makes the certificates for postgres.rs in the working folder. All but the roots share one key.
openssl genrsa -out server.key 2048
chmod 600 server.key

# `twin` has the name of `root`, and another key.
for name in root twin; do
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=root -keyout $name.key -out $name.crt
done
{ printf '\357\273\277'; sed 's/$/\r/' root.crt; } > windows.crt

# With no extensions it has version 1, for which OpenSSL needs a flag from 3.2 on.
issue() {
  name=$1 subject=$2 issuer=$3 key=$4
  shift 4
  openssl req -new -key server.key -subj "/CN=$subject" -out request
  openssl x509 -req -in request -CA "$issuer.crt" -CAkey "$key.key" -CAcreateserial -out "$name.crt" "$@"
}
v1=$(openssl x509 -help 2>&1 | grep -o -- -x509v1 || true)
# An OpenSSL that takes dates refuses a negative number of days.
past='-days -1'
if openssl x509 -help 2>&1 | grep -q -- -not_after; then past='-not_before 20200101000000Z -not_after 20200102000000Z'; fi
echo 'subjectAltName = DNS:db.example, DNS:*.pool.example, IP:127.0.0.1' > names
echo 'basicConstraints = CA:TRUE' > authority

issue modern common.example root root -extfile names
issue old db.example root root $v1
issue client deltaplan root root $v1
issue expired db.example root root $v1 $past
issue middle middle root root -extfile authority
issue chained db.example middle server $v1
cat middle.crt >> chained.crt
# A client's certificate has signed this one.
issue forged db.example client server $v1
cat client.crt >> forged.crt
openssl req -x509 -key server.key -subj /CN=db.example -out own.crt
