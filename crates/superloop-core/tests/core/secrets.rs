//! What counts as a secret.

use superloop_core::internal::{gains_secret, is_secret_file, secrets_in_file};

#[test]
fn a_dotenv_has_secret_values_and_ordinary_ones() {
    for (line, secret) in [
        ("DB_PASSWORD=hunter2", "hunter2"),
        ("export API_KEY='a b#c d e f' # note", "a b#c d e f"),
        ("SESSION_SECRET = correcthorse # note", "correcthorse"),
        ("# OLD_TOKEN=retired-but-live", "retired-but-live"),
        ("SECRET_KEY_BASE=abcdefgh", "abcdefgh"),
        ("DB_PASS_PROD=hunter2", "hunter2"),
        ("TOKEN_FOR_CI=dummy-token-number-two", "dummy-token-number-two"),
        ("ADMIN_PASSWORD=/dummy.Four!", "/dummy.Four!"),
        ("WALLET_MNEMONIC=cat dog hen", "cat dog hen"),
        ("REPO=https://opensesame-now@example.com/a", "opensesame-now"),
        ("COPY=hunter2\nDB_PASSWORD=hunter2", "hunter2"),
        ("VENDOR=a1b2c3d4e5f6g7", "a1b2c3d4e5f6g7"),
        ("AWS_SECRET_ACCESS_KEY=/Jalr4UtnFEMI/K7MDENG", "/Jalr4UtnFEMI/K7MDENG"),
        ("DATABASE_URL=postgres://app:p@ss-word@db.internal/app", "p@ss-word"),
        ("HOOK=https://hooks.example.com/T0/a1b2c3d4e5f6g7", "a1b2c3d4e5f6g7"),
        ("CONNECTION=Server=db;Password=opensesame;", "opensesame"),
        ("//registry.example.com/:_authToken=opensesame", "opensesame"),
        (r#"  "client_secret": "opensesame","#, "opensesame"),
    ] {
        assert_eq!(secrets_in_file(".env", line), [secret], "{line}");
    }
    for line in [
        "DEBUG=true",
        "HOST=localhost",
        "NODE_ENV=production",
        "USE_AUTH=disabled",
        "SECRET_KEY=changeme",
        "API_KEY=your-api-key-here",
        "PASSWORD=${OTHER}",
        "MAX_TOKENS=100000",
        "TOKEN_TTL=86400000",
        "SORT_KEY=created_at",
        "SECRET_BACKEND=memory",
        "PASSWORD_HASHER=bcrypt",
        "SECRETS_REGION=us-east-1",
        "KEY_FILE=/etc/ssl/server.key",
        "PASSWORD_RESET_URL=https://example.com/reset",
        "MODEL=claude-3-5-sonnet-20241022",
        "DATABASE_URL=postgres://postgres:postgres@localhost:5432/app",
        "DB_USER=shopdb\nDB_PASSWORD=shopdb",
    ] {
        assert_eq!(secrets_in_file(".env", line), [""; 0], "{line}");
    }
}

#[test]
fn a_file_is_secret_by_its_name_or_by_what_it_gains() {
    for path in [".env", "api/.env.local", "prod.env", ".ENV", "id_ed25519", "certs/app.p12", "terraform.tfstate"] {
        assert!(is_secret_file(path), "{path}");
    }
    for path in [".env.example", "id_ed25519.pub", "src/env.rs", ".env.d.ts", "environment.yml", "cert.pem"] {
        assert!(!is_secret_file(path), "{path}");
    }
    let token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";
    let encrypted = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nMIIEowIBAAKCAQEAu1SU1LfVLPHC\n";
    for (path, before, after, gains) in [
        ("a.py", "", token, true),
        ("a.py", "", "a hunter2", true),
        ("server.pem", "", encrypted, true),
        (".npmrc", "", "//example.com/:_authToken=0d5e-4c1a-9f00", true),
        ("prod.tfvars", "", "db_password = \"opensesame42\"", true),
        ("config.json", "", "{\n  \"api_key\": \"opensesame42\"\n}", true),
        ("a.py", token, &format!("{token}\nmore"), false),
        ("a.py", "", "password = read_password2()", false),
        ("en.json", "", "{\n  \"password\": \"Enter 8 letters\"\n}", false),
        ("ci.yml", "", "token: ${{ secrets.TOKEN2 }}", false),
        ("notes", "", &format!("AKIAIOSFODNN7EXAMPLE ghp_{}", "x".repeat(36)), false),
    ] {
        assert_eq!(gains_secret(path, before, after, &["hunter2".into()]), gains, "{path}: {after}");
    }
}
