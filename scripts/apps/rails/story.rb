# The steps that scripts/apps.sh asks of the Rails application. Each is a method, named by the first argument.
require_relative "config/environment"
require "mini_magick"

module Story
  extend self

  def versions
    puts "Ruby #{RUBY_VERSION}, Rails #{Rails.version}, aws-sdk-s3 #{bucket.client.class.module_parent::GEM_VERSION}"
  end

  # What the application holds before it meets Reaper.
  def seed
    create_tables
    [true, false].each do |tracked|
      %w[kept destroyed replaced bulk bulk rescued].each { |title| publish(title, picture, tracked) }
      %w[half_shared all_shared].each do |title|
        first = publish(title, picture, tracked)
        publish(title, first.photo.blob, tracked)
      end
    end
  end

  # Every way to let go of an object. It prints the keys that no row has ever named, which only a sweep can find.
  def change
    [true, false].each do |tracked|
      posts = Post.where(tracked: tracked)
      posts.find_by!(title: "destroyed").destroy!
      posts.where(title: "bulk").delete_all
      posts.find_by!(title: "half_shared").destroy!
      posts.where(title: "all_shared").destroy_all
      replace_photo(posts.find_by!(title: "replaced"))
      rolled_back { posts.find_by!(title: "rescued").destroy! }
    end
    ActiveStorage::Blob.create_and_upload!(**picture)
    rolled_back { puts ActiveStorage::Blob.create_and_upload!(**picture).key }
    TidyStorageJob.perform_now(unattached_for: 0.seconds)
  end

  # Reads every post's photo and thumbnail, and prints their keys. A missing object raises.
  def read
    Post.find_each do |post|
      # Opening a blob compares its checksum.
      post.photo.blob.open { puts post.photo.key }
      # Without `processed`, a thumbnail that is missing is not made again.
      key = post.thumbnail.key
      MiniMagick::Image.read(ActiveStorage::Blob.service.download(key))
      puts key
    end
  end

  def list
    bucket.objects.each { |object| puts object.key }
  end

  private

  def bucket
    ActiveStorage::Blob.service.bucket
  end

  def create_tables
    ActiveRecord::Migration.verbose = false
    ActiveRecord::MigrationContext.new(ActiveStorage::Engine.root.join("db/migrate").to_s, ActiveRecord::SchemaMigration).migrate
    ActiveRecord::Base.connection.create_table(:posts) do |table|
      table.string :title, null: false
      table.boolean :tracked, null: false
    end
  end

  def picture
    @png ||= IO.popen(%w[convert -size 16x16 xc:teal png:-], "rb", &:read)
    { io: StringIO.new(@png), filename: "photo.png", content_type: "image/png" }
  end

  def publish(title, photo, tracked)
    post = Post.create!(title: title, photo: photo, tracked: tracked)
    post.thumbnail.processed
    post
  end

  def replace_photo(post)
    post.update!(photo: picture)
    post.thumbnail.processed
  end

  def rolled_back
    ActiveRecord::Base.transaction do
      yield
      raise ActiveRecord::Rollback
    end
  end
end

Story.public_send(ARGV.fetch(0))
