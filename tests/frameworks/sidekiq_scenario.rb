# Sidekiq's client and API against a real `sidekiq` process.
require "minitest/autorun"
require "sidekiq/api"
require_relative "sidekiq_jobs"

class SidekiqScenario < Minitest::Test
  def setup
    Sidekiq.redis(&:flushall)
  end

  def with_worker(*flags)
    worker = spawn("sidekiq", "--require", File.join(__dir__, "sidekiq_jobs.rb"), "--timeout", "1", *flags)
    yield
  ensure
    Process.kill("TERM", worker)
    Process.wait(worker)
  end

  def eventually
    deadline = Time.now + 30
    until (value = yield)
      flunk "still false after 30 s" if Time.now > deadline
      sleep 0.02
    end
    value
  end

  def notes(list, count)
    eventually { Sidekiq.redis { |redis| redis.llen(list) >= count && redis.lrange(list, 0, -1) } }
  end

  def test_queues_are_served_in_strict_order
    queues = %w[critical high default low]
    queues.reverse_each { |queue| 20.times { |i| Note.set(queue: queue).perform_async("order", "#{queue} #{i}") } }
    assert_equal 80, Sidekiq::Stats.new.enqueued
    with_worker("--concurrency", "1", *queues.flat_map { |queue| ["--queue", queue] }) do
      assert_equal queues.product([*0...20]).map { |pair| pair.join(" ") }, notes("order", 80)
    end
  end

  def test_bulk_scheduled_retried_dead_and_interrupted_jobs
    with_worker("--concurrency", "8", "--queue", "other", "--queue", "default") do
      assert_equal 8, eventually { Sidekiq::ProcessSet.new.first }["concurrency"]
      Sidekiq::Client.push_bulk("class" => Note, "args" => (0...1000).map { |i| ["bulk", i] })
      assert_equal [*0...1000], notes("bulk", 1000).map(&:to_i).sort

      Note.perform_in(3600, "scheduled", "distant")
      Note.perform_in(0.3, "scheduled", "soon")
      assert_equal ["soon"], notes("scheduled", 1)
      assert_equal [%w[scheduled distant]], Sidekiq::ScheduledSet.new.map(&:args)

      Flaky.perform_async("lucky", 1)
      doomed = Flaky.perform_async("doomed", 9)
      retries = Sidekiq::RetrySet.new
      eventually { retries.size == 2 }
      # Their own back-off is 15 seconds or more.
      retries.to_a.each { |job| job.reschedule(Time.now) }
      assert_equal doomed, eventually { Sidekiq::DeadSet.new.first }.jid
      eventually { Sidekiq.redis { |redis| redis.mget("lucky", "doomed") } == %w[2 2] }

      # One for each thread, since an idle one's BRPOP could take a job that is being put back.
      8.times { Endless.perform_async }
      notes("started", 8)
    end
    assert_equal ["Endless"] * 8, Sidekiq::Queue.new.map(&:klass), "unfinished work goes back at shutdown"
  end
end
