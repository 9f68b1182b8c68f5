# A deployment that lives beside other systems.
nats:
  url: nats://127.0.0.1:4222
  deployment: staging
  domain: hub
  max_bytes: 10GiB
  embedded_dir: /var/lib/reaper/données
sources:
  - subject: prod.files.deleted
    event: file.deleted
    jq: '{tenant_id: .workspaceId, file_id: .fileId, key: .storageKey}'
  - subject: prod.*.created
    event: file.created
    jq: |
      .files[] # one event for each
      | {tenant_id: .workspaceId, file_id: .id, key: .path}
buckets:
  - name: media
    soft_delete: false
    s3:
      endpoint: https://storage.googleapis.com
      access_key_env: STORE_KEY
      secret_key_env: STORE_SECRET
    cdn:
      provider: cloudflare
      base_url: https://cdn.example.com/
      zone_id: 0123456789
      token_env: CDN_TOKEN
      cors_origins:
        - https://app.example.com
        - http://localhost:3000
  - name: archive
    s3:
      endpoint: https://account.r2.cloudflarestorage.com
      region: auto
      access_key_env: STORE_KEY
      secret_key_env: STORE_SECRET
      session_token_env: STORE_TOKEN
  - name: private
    s3:
      endpoint: https://s3.eu-west-1.amazonaws.com
      aws_chain: true
