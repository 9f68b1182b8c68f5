require "rails"
require "active_record/railtie"
require "active_job/railtie"
require "action_controller/railtie"
require "active_storage/engine"

class Blog < Rails::Application
  config.load_defaults 6.1
  config.root = File.expand_path("..", __dir__)
  config.eager_load = false
  config.cache_classes = true
  config.cache_store = :null_store
  config.logger = Logger.new($stderr)
  config.log_level = :error
  config.active_job.queue_adapter = :inline
  config.active_storage.service = :media
end

Rails.application.initialize!
