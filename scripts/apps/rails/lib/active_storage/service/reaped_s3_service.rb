require "active_storage/service/s3_service"

# S3, except that deleting is left to Reaper.
class ActiveStorage::Service::ReapedS3Service < ActiveStorage::Service::S3Service
  def delete(key); end

  def delete_prefixed(prefix); end
end
