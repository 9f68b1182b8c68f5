media:
  service: ReapedS3
  bucket: media
  endpoint: <%= ENV.fetch("S3_ENDPOINT") %>
  region: <%= ENV.fetch("S3_REGION") %>
  access_key_id: <%= ENV.fetch("S3_ACCESS_KEY") %>
  secret_access_key: <%= ENV.fetch("S3_SECRET_KEY") %>
  force_path_style: true
