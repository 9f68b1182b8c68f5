# Removes the Active Storage rows that no record uses. Their objects then follow.
class TidyStorageJob < ActiveJob::Base
  def perform(unattached_for: 2.days)
    ActiveStorage::Attachment.distinct.pluck(:record_type).each do |type|
      records = type.constantize.unscoped.select(:id)
      ActiveStorage::Attachment.where(record_type: type).where.not(record_id: records).delete_all
    end
    ActiveStorage::Blob.unattached.where(created_at: ..unattached_for.ago).find_each(&:purge)
  end
end
