class Post < ActiveRecord::Base
  has_one_attached :photo

  # Rails gives a variant a blob of its own if it tracks variants, and else stores it under variants/KEY/.
  # An application that began before Rails 6.1 has both kinds.
  def thumbnail
    ActiveStorage.track_variants = tracked
    photo.variant(resize_to_limit: [8, 8])
  ensure
    ActiveStorage.track_variants = true
  end
end
